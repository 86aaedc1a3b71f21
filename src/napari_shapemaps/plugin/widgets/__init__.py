"""The parts that docks are made of. They gather input and show results; a study does the work."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
