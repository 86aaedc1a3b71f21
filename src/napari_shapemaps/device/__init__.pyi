from .model import ON_WIRE as ON_WIRE
from .model import Branch as Branch
from .model import Device as Device
from .model import DeviceMeasures as DeviceMeasures
from .model import NoDevice as NoDevice
from .model import OtherMetal as OtherMetal
from .model import Ring as Ring
