from .artefacts import steps_around as steps_around
from .labels import carry_labels as carry_labels
from .patches import Patches as Patches
from .patches import trackable_sites as trackable_sites
from .tracker import track_again as track_again
from .tracker import track_landmarks as track_landmarks
