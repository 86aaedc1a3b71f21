from .model import MIGRATION_THRESHOLDS as MIGRATION_THRESHOLDS
from .model import Change as Change
from .model import Examination as Examination
from .model import NotComparable as NotComparable
from .model import Registration as Registration
