"""What is open in a viewer and what the user is doing with it, kept in step with napari."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
