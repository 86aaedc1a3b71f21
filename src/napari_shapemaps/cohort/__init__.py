"""The whole pipeline for a table of cases.

`cases` reads the table and `run` drives the rest. `scheduling` hands each `Job` to Dask, whose task
passes it to one of the `processes`, where `pipeline` does the work. `ledger` remembers what is
finished. `tables` and `page` sum the outcomes up.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
