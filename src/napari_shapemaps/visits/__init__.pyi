from .comparing import measure_change as measure_change
from .results import MIGRATION_THRESHOLDS as MIGRATION_THRESHOLDS
from .results import Change as Change
from .results import Examination as Examination
from .results import NotComparable as NotComparable
from .results import Registration as Registration
