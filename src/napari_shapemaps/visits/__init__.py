"""How a device changed between two visits: registration on bone, matching, and the change."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
