"""A study as napari layers, and napari layers as data. Nothing here listens to events."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
