from .labels import carry_labels as carry_labels
from .patches import Patches as Patches
from .patches import detail as detail
from .patches import patch_sites as patch_sites
from .tracker import track_again as track_again
from .tracker import track_landmarks as track_landmarks
