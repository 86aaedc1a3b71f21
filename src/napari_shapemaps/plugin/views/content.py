"""What a pane shows. Equal contents give equal pictures, so each is drawn only once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_shapemaps.device import Device
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.reformat import Surface
from napari_shapemaps.volumes import VolumeSequence


@dataclass(frozen=True, eq=False)
class ColouredWire:
    device: Device
    positions: np.ndarray
    """(phase, point, 3)"""
    colours: np.ndarray
    """(point, RGBA) from 0 to 1. Points that are clear are not drawn."""


@dataclass(frozen=True)
class PaneContent:
    surface: Surface
    volumes: VolumeSequence
    levels: tuple[float, float]
    """The values that are black and white."""
    phase: int = 0
    slab: float = 0.0
    wire: ColouredWire | None = None
    wire_depths: tuple[float, float] | None = None
    """Between which the wire is drawn. By default, where it passes through the picture."""
    dimmed: bool = False
    """Darken the scan where wire is drawn on it, since white metal washes the colours out."""
    labels: tuple[LabelVolume, ...] = ()
    overlaid: "PaneContent | None" = None
    """A second scan, with its wire. The two are tinted so that they add up to grey."""


ContentOn = Callable[..., PaneContent]
"""`PaneContent` with its scan and style filled in. It takes the surface, and fields to override."""
