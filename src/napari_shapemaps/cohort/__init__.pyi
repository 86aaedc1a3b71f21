from .cases import Case as Case
from .jobs import Outcome as Outcome
from .run import cohort_paths as cohort_paths
from .run import run_cohort as run_cohort
