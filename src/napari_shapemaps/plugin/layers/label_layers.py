"""The user's own label volumes as Labels layers, and such layers as label volumes."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from napari.utils import DirectLabelColormap

from napari_shapemaps.colours import segment_colour
from napari_shapemaps.errors import InputError
from napari_shapemaps.label_volume import Label, LabelVolume
from napari_shapemaps.plugin.layers.from_layers import world_matrix
from napari_shapemaps.plugin.layers.geometry import Frame, volumes_from_image
from napari_shapemaps.plugin.layers.keywords import LayerData
from napari_shapemaps.study import Study
from napari_shapemaps.volumes import VolumeSequence

MOST_PAINTABLE_VOXELS = 500_000_000
"""Labels for every phase that are larger than this stay on disk, and cannot be painted."""

_ready: WeakKeyDictionary[LabelVolume, tuple[VolumeSequence, VolumeSequence]] = WeakKeyDictionary()


def label_role(index: int) -> str:
    """Of the layer for the study's label volume with this index."""
    return f"user labels {index}"


def label_title(labels: LabelVolume, index: int) -> str:
    """After what it holds, since a file's name can be a patient's."""
    names = [label.name for label in labels.legend.values()]
    return f"Labels: {names[0]}" + ", …" * (len(names) > 1) if names else f"Labels {index + 1}"


def prepare_labels(study: Study, known: tuple[LabelVolume, ...] = ()) -> None:
    """Resample, in the worker, those of a study's labels that are not among the `known`."""
    for labels in study.label_volumes:
        if labels not in known:
            _ready[labels] = (grid := _grid(study, labels)), _paintable(labels, grid)


def user_labels_layer(study: Study, index: int) -> LayerData:
    """On the whole scan's grid, so that painting loses nothing outside a crop."""
    labels = study.label_volumes[index]
    grid = _grid(study, labels)
    frame = Frame.of_scan(grid)
    prepared_for, volumes = _ready.pop(labels, (None, None))  # the layer will paint into it
    if volumes is None or prepared_for is not grid:
        volumes = _paintable(labels, grid)
    if volumes.n_phases > 1 and study.scan is not None and study.scan.order is not None:
        volumes = volumes.reordered(study.scan.order)
    data, placement = frame.image(volumes, grid)
    if volumes.n_phases == 1:  # shown in every phase
        data, placement = data[0], {name: values[1:] for name, values in placement.items()}
    keywords = {
        "name": label_title(labels, index),
        **label_legend(labels),
        "opacity": 0.35,
        "blending": "translucent_no_depth",
        "projection_mode": "none",
        "cache": False,
    }
    return data, keywords | placement, "labels"


def label_legend(labels: LabelVolume) -> dict[str, Any]:
    """Names for napari's status bar, and colours, also for values that are yet to be painted."""
    colours: dict[int | None, Any] = {value: segment_colour(value) for value in range(1, 256)}
    colours |= {value: label.colour for value, label in labels.legend.items()}
    colours |= {0: "transparent", None: "grey"}
    names = {"index": [*labels.legend], "name": [label.name for label in labels.legend.values()]}
    return {"colormap": DirectLabelColormap(color_dict=colours), "features": pd.DataFrame(names)}


def empty_labels(study: Study) -> LabelVolume:
    """One empty voxel on the grid of the scan, which painting makes grow."""
    whole = study.need_scan().whole
    voxels = np.zeros((1, 1, 1, 1), np.uint8)
    return LabelVolume(VolumeSequence(voxels, whole.affine, units=whole.units))


def painted_labels(study: Study, index: int, data: np.ndarray) -> LabelVolume:
    """A copy of what a layer of ours holds, cut down to the painted box to keep undo small."""
    before = study.label_volumes[index]
    grid = _grid(study, before)
    frame = Frame.of_scan(grid)
    phases = data if data.ndim > frame.n_dims else data[None]
    order = study.scan.phase_order if study.scan and len(phases) > 1 else range(len(phases))
    shown = [frame.voxels_from(phases[phase], grid) for phase in np.argsort(order)]
    box = _box_of_paint(shown)
    affine = grid.affine.copy()
    affine[:3, 3] = grid.to_world(np.array([side.start for side in box[::-1]]))
    voxels = np.stack([volume[box] for volume in shown])
    new = {value: Label(f"Label {value}", segment_colour(value)) for value in _values(voxels)}
    return LabelVolume(VolumeSequence(voxels, affine, units=grid.units), new | dict(before.legend))


def labels_from_layer(layer: Any, study: Study) -> LabelVolume:
    """Any Labels layer that lies on the scan in the viewer, with its colours and names."""
    data, state, _ = layer.as_layer_data_tuple()
    data, whole = np.array(data[0] if layer.multiscale else data), study.need_scan().whole
    frame = Frame.of_scan(whole)
    if data.ndim not in (frame.n_dims, frame.n_dims + 1) or data.min() < 0:
        raise InputError(f"The layer {layer.name!r} does not have the axes and values of labels.")
    to_world = world_matrix(state, data.ndim)[-frame.n_dims - 1 :, -frame.n_dims - 1 :]
    voxels = (data if data.ndim > frame.n_dims else data[None]).astype(
        np.min_scalar_type(data.max())
    )
    volumes = volumes_from_image(voxels, to_world, whole.units)
    volumes.affine[2, 3] += frame.plane * (frame.n_dims == 2)
    volumes = replace(volumes, affine=np.linalg.solve(frame.matrices[0], volumes.affine))
    if volumes.n_phases == whole.n_phases > 1:
        volumes = volumes.reordered(np.argsort(study.need_scan().phase_order).tolist())
    table = layer.features
    names = dict(zip(table.get("index", table.index), table.get("name", ()), strict=False))
    legend = {
        value: Label(str(names.get(value, f"Label {value}")), to_hex(layer.get_color(value)))
        for value in _values(voxels)
    }
    return LabelVolume(volumes, legend)


def _grid(study: Study, labels: LabelVolume) -> VolumeSequence:
    return labels.volumes if study.scan is None else study.scan.whole


def _paintable(labels: LabelVolume, grid: VolumeSequence) -> VolumeSequence:
    volumes = labels.on_grid_of(grid).volumes
    if volumes.voxels.size > MOST_PAINTABLE_VOXELS:
        return volumes
    return replace(volumes, voxels=np.asarray(volumes.voxels))


def _box_of_paint(volumes: list[np.ndarray]) -> tuple[slice, ...]:
    box = [slice(None)] * 3
    for axis in range(3):  # each axis narrows the search along the next
        others = tuple({0, 1, 2} - {axis})
        used = np.flatnonzero(sum(volume[tuple(box)].max(others) > 0 for volume in volumes))
        box[axis] = slice(used[0], used[-1] + 1) if used.size else slice(0, 1)
    return tuple(box)


def _values(voxels: np.ndarray) -> list[int]:
    return np.unique(voxels[voxels > 0]).tolist()
