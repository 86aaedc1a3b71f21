from .boxes import four_boxes as four_boxes
from .pictures import leaf_pictures as leaf_pictures
from .stent import BONE_LANDMARKS as BONE_LANDMARKS
from .stent import Phantom as Phantom
from .stent import stent_phantom as stent_phantom
