"""Pictures cut from a scan: planes in the patient's axes, and views that follow the graft."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
