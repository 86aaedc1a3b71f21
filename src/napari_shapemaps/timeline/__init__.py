"""When visits took place: by the dates and names that people write, and by the scans' own dates.

`visit_order` weighs that evidence. Dates can identify a patient, so only days between them go on.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
