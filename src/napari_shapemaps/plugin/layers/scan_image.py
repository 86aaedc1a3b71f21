"""The scan as an Image layer. This imports none of the analysis, so a first slice comes soon."""

from functools import cache, lru_cache

import numpy as np
from napari.layers import Image

from napari_shapemaps.plugin.layers.geometry import Frame
from napari_shapemaps.plugin.layers.keywords import LayerData
from napari_shapemaps.volumes import VolumeSequence

CT_WINDOW = (-200.0, 1200.0)
"""Hounsfield units: soft tissue dark, contrast grey, metal white."""
CT_PRESETS = {"Vessel": (-100.0, 600.0), "Metal": (-300.0, 2700.0), "Bone": (-500.0, 1300.0)}
VOXELS_FOR_WINDOW = 2**21
"""Slices with about this many are read to choose a window, spread evenly through the scan."""


@cache
def load_napari() -> None:
    """The first layer of a process reads napari's table of units, which takes half a second."""
    Image(np.zeros((2, 2), np.uint8), units=("mm", "mm"))


def scan_layer(volumes: VolumeSequence, whole: VolumeSequence, frame: Frame) -> LayerData:
    """For `volumes`, which are all of the `whole` scan or a box out of it."""
    data, placement = frame.image(volumes, whole)
    keywords = {
        "name": whole.modality or "Scan",
        "contrast_limits": next(iter(window_presets(volumes).values())),
        "rgb": False,
        "cache": False,  # lazy volumes keep their own, bounded cache
        "blending": "translucent_no_depth",
        "projection_mode": "none",
        "interpolation2d": "linear",
    }
    return data, keywords | placement, "image"


@lru_cache(maxsize=1)
def window_presets(volumes: VolumeSequence) -> dict[str, tuple[float, float]]:
    """The values to show as black and as white, by name. A scan opens with the first."""
    own = {} if volumes.window is None else {"Scan's": volumes.window}
    if is_in_hounsfield_units(volumes):
        return {"Stent": CT_WINDOW, **own, **CT_PRESETS}
    step = -(-volumes.voxels[0].size // VOXELS_FOR_WINDOW)
    sample = np.asarray(volumes.voxels[0, step // 2 % volumes.voxels.shape[1] :: step, ::2, ::2])
    low, high = np.nanpercentile(sample, [0.5, 99.95]).tolist()
    return (
        own
        | {"Full": (low, high if high > low else low + 1)}
        | ({} if volumes.modality else CT_PRESETS)
    )


@lru_cache(maxsize=4)
def is_in_hounsfield_units(volumes: VolumeSequence) -> bool:
    """Air tells a CT in a file that does not say what it is."""
    if volumes.modality:
        return volumes.modality == "CT"
    return bool(np.nanmin(np.asarray(volumes.voxels[0, volumes.voxels.shape[1] // 2])) < -500)


def value_text(value: float, volumes: VolumeSequence) -> str:
    """A voxel's value as it is read out, such as "312 HU"."""
    if np.isnan(value):
        return "–"
    if is_in_hounsfield_units(volumes):
        return f"{round(value)} HU"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
