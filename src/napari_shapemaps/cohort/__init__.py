"""The whole pipeline for a table of cases.

`cases` reads the table and `run` drives the rest. `scheduling` hands each `Job` to one of the
`processes`, here or on a Dask cluster, where `case_run` does the work: first a job for each case,
then one for each patient's `comparisons`. `ledger` remembers what is finished, and `adoption` and
`merging` keep the user's corrections. `case_records` joins the outcomes, `cohort_tables`,
`cohort_summary` and `cohort_page` sum them up, and `review` finds them again.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
