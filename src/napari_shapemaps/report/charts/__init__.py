"""Charts for reports and docks. Each draws into the axes that it is given, in their colours."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
