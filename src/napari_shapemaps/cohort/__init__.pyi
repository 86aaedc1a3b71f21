from .cases import Case as Case
from .cohort_tables import Cohort as Cohort
from .folder_names import is_cohort_folder as is_cohort_folder
from .jobs import Outcome as Outcome
from .review import CaseResult as CaseResult
from .review import read_results as read_results
from .run import cohort_paths as cohort_paths
from .run import run_cohort as run_cohort
