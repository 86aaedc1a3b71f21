from . import tracking as tracking
from .detection import detect_landmarks as detect_landmarks
from .painting import density_volumes as density_volumes
from .painting import label_volumes as label_volumes
from .snapping import snap_to_wire as snap_to_wire
