"""Shape maps: which parts move together, how much, and how sure that is."""

import lazy_loader

# Names load on first use, so that plugin discovery and `shapemaps --help` stay instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
