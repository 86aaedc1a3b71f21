from .change import MIGRATION_THRESHOLDS as MIGRATION_THRESHOLDS
from .change import Change as Change
from .change import Examination as Examination
from .change import NotComparable as NotComparable
from .change import Registration as Registration
from .comparing import measure_change as measure_change
