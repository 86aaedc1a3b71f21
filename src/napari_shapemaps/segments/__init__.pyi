from .coupling import Coupling as Coupling
from .coupling import measure_coupling as measure_coupling
from .segmentation import Segmentation as Segmentation
from .segmentation import segment as segment
from .segmentation import split_segment as split_segment
