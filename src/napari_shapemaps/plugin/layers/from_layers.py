"""Sequences from any Points, Tracks or Image layer, in world coordinates."""

from typing import Any

import numpy as np
import pandas as pd
from napari.utils.transforms import Affine, CompositeAffine

from napari_shapemaps.errors import ChoiceNeeded, InputError
from napari_shapemaps.landmarks import POSITION_FIELDS, LandmarkSequence
from napari_shapemaps.plugin.layers.geometry import Frame, volumes_from_image
from napari_shapemaps.plugin.layers.keywords import SEQUENCE, feature_name
from napari_shapemaps.units import unit_name
from napari_shapemaps.volumes import VolumeSequence

IDENTITY_FEATURES = ("landmark", "track_id", "id", "name", "bodypart", "marker")


def landmarks_from_layer(
    data: Any, state: dict[str, Any], kind: str, axes: str | None = None, frame: Frame | None = None
) -> tuple[LandmarkSequence, np.ndarray | None]:
    """The landmarks of any Points or Tracks layer.

    Parameters
    ----------
    data, state, kind
        The layer's data tuple.
    axes
        "tyx" or "zyx", for three axes whose meaning the layer leaves open.
    frame
        That of the scan that the points were placed on.

    Returns
    -------
    tuple
        The landmarks, and their segments or None.
    """
    data, features = np.asarray(data, dtype=float), pd.DataFrame(state.get("features"))
    if not len(data):
        raise InputError(f"The layer {state['name']!r} has no points.")
    if kind == "tracks":
        features, data, axes = features.assign(landmark=data[:, 0].astype(int)), data[:, 1:], "tyx"
    ours = dict(state.get("metadata", {}).get(SEQUENCE, {}))
    world = _to_world(state, data.shape[1])(data).reshape(data.shape)
    timed = _has_example_axis(data, state, "tyx" if ours else axes)
    times, points = (
        (data[:, 0].round().astype(int), world[:, 1:])
        if timed
        else (np.zeros(len(data), int), world)
    )
    dims = points.shape[1]
    frame = ours.pop("frame", frame)
    if frame is None or frame.n_dims != dims:
        frame = Frame(np.eye(4)[None], dims, dims)
    steps = np.arange(len(ours["example_names"])) if ours else np.unique(times)
    examples = np.searchsorted(steps, times).clip(max=len(steps) - 1)
    identities = _identities(features, examples, state["name"])
    names = list(dict.fromkeys([*ours.pop("names", ()), *identities]))
    members = pd.Index(names).get_indexer(identities)

    def spread(values: np.ndarray, empty: Any) -> np.ndarray:
        grid = np.full((len(steps), len(names), *values.shape[1:]), empty)
        grid[examples, members] = values
        return grid

    def per_landmark(column: str) -> np.ndarray | None:
        return (
            spread(features[column].to_numpy(int), 0).max(0)
            if ours and column in features
            else None
        )

    fields: dict[str, Any] = ours or {
        "units": _units(state),
        "example_names": list(map(str, steps)),
    }
    for field in POSITION_FIELDS:
        if ours and feature_name(field) in features:
            empty = {"confidence": 0.0, "uncertainty": np.nan}.get(field, False)
            fields[field] = spread(features[feature_name(field)].to_numpy(), empty)
    coords = spread(frame.from_view(points, examples), np.nan)
    return LandmarkSequence(
        coords, names, labels=per_landmark("reference"), **fields
    ), per_landmark("segment")


def volumes_from_layer(data: Any, state: dict[str, Any]) -> VolumeSequence:
    """The first axis counts phases, so three axes are a sequence of 2D images."""
    data = data[0] if state.get("multiscale") else data
    if state.get("rgb"):
        data = data[..., :3].mean(-1)
    if data.ndim not in (3, 4):
        raise InputError(f"The layer {state['name']!r} needs a phase axis and 2 or 3 in space.")
    matrix = world_matrix(state, data.ndim)
    return volumes_from_image(data, matrix[1:, 1:], "mm" if _units(state) == "mm" else "px")


def world_matrix(state: dict[str, Any], ndim: int) -> np.ndarray:
    """From a layer's own coordinates to the viewer's."""
    return _to_world(state, ndim).affine_matrix


def _to_world(state: dict[str, Any], ndim: int) -> Affine:
    parts = {key: state[key] for key in ("scale", "translate", "rotate", "shear") if key in state}
    own = CompositeAffine(ndim=ndim, **parts).affine_matrix
    return Affine(affine_matrix=np.asarray(state.get("affine", np.eye(ndim + 1))) @ own)


def _has_example_axis(data: np.ndarray, state: dict[str, Any], axes: str | None) -> bool:
    if data.shape[1] > 4:
        raise InputError(f"The layer {state['name']!r} has more axes than frame, z, y and x.")
    if data.shape[1] != 3 or axes is not None:
        return data.shape[1] == 4 or (data.shape[1] == 3 and axes == "tyx")
    first = str(state.get("axis_labels", [""])[0]).lower()
    if first == "z" or (data[:, 0] != data[:, 0].round()).any():
        return False
    if first in ("t", "time", "frame", "phase", "specimen"):
        return True
    choices = {"tyx": "frames of 2D points", "zyx": "one set of 3D points"}
    raise ChoiceNeeded(state["name"], "What are this layer's three axes?", "axes", choices)


def _identities(features: pd.DataFrame, examples: np.ndarray, layer: str) -> np.ndarray:
    """From a feature that tells the points of an example apart, or else from their order."""
    columns = {str(column).lower(): column for column in features}
    named = [columns[name] for name in IDENTITY_FEATURES if name in columns]
    for column in named + [columns[name] for name in ("label",) if name in columns]:
        values = features[column].astype(str).to_numpy(object)
        if not pd.DataFrame({"example": examples, "name": values}).duplicated().any():
            return values
    if named:
        raise InputError(f"In {layer!r}, two points of one frame have the same {named[0]!r}.")
    if len(set(np.bincount(examples))) > 1:
        raise InputError(
            f"The frames of {layer!r} hold different numbers of points, so their order cannot "
            "tell which is which. Add a feature named 'landmark' with each point's name."
        )
    return (pd.Series(examples).groupby(examples).cumcount() + 1).astype(str).to_numpy(object)


def _units(state: dict[str, Any]) -> str:
    return unit_name(str(state.get("units", ["pixel"])[-1]))
