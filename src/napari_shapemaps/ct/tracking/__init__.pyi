from .patches import Patches as Patches
from .patches import detail as detail
from .patches import patch_sites as patch_sites
from .trajectories import track_again as track_again
from .trajectories import track_landmarks as track_landmarks
