from .segmentation import Segmentation as Segmentation
from .segmentation import segment as segment
from .segmentation import split_segment as split_segment
