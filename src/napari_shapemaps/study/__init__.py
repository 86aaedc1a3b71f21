"""One case with its results, as the widgets, the command line and the saved file see it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
