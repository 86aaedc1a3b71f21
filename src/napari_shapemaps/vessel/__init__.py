"""The vessel around a graft: its lumen, outer wall and side branches, and measures of labels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
