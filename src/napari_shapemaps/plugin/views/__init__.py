"""Pictures cut from the scan, beside the 3D view: the patient's planes, and along the graft."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
