"""Which layers a study has, and keeping them in step with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from napari_shapemaps.ct import label_volumes
from napari_shapemaps.plugin import layer_data, overlays
from napari_shapemaps.plugin.geometry import Frame, present
from napari_shapemaps.plugin.layer_data import LayerData, point_colours
from napari_shapemaps.plugin.layers import KeptLayers, Key
from napari_shapemaps.plugin.placement import beside_the_data
from napari_shapemaps.plugin.view import OVERLAYS, View, map_coords, visible_landmarks
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study


def show_study(layers: KeptLayers, study: Study, frame: Frame, view: View, dims: Any) -> None:
    _show_inputs(layers, study, frame, view)
    landmarks, mapped = study.landmarks, study.shape_map is not None
    has_points = landmarks is not None and not landmarks.missing.all()
    moves = has_points and study.need_landmarks().n_examples > 1
    any_visible = has_points and bool(visible_landmarks(study, view).any())
    results = _results(study)
    colours = (*results, *_colouring(view))

    def show(role: str, wanted: bool, key: Key, build: Callable[..., LayerData]) -> Any:
        if not wanted or (role in OVERLAYS and role not in view.overlays):
            return layers.remove(role)
        layer = layers.put(role, (frame, landmarks, *key), partial(build, study, frame, view))
        if layer is not None and role != "map":
            layer.editable = False
        return layer

    on_scan = has_points and _paintable(study)
    density = show(
        "density", on_scan and mapped, (study.volumes, study.shape_map), overlays.density_layer
    )
    if density is not None:
        density.colorbar.visible = density.visible
    segmented = study.segmentation is not None
    show("labels", on_scan and segmented, (study.volumes, *results), overlays.labels_layer)
    layers.restyle(
        "labels", (view.hidden,), lambda: {"colormap": overlays.label_colours(study, view)}
    )
    for role, build in (("tracks", overlays.tracks_layer), ("vectors", overlays.vectors_layer)):
        show(role, moves and any_visible, (*colours, view.magnification), build)
    aligned = study.alignment is not None and "aligned" in view.overlays
    show("aligned", aligned, (study.alignment, *colours), overlays.aligned_layer)
    scattered = aligned and study.need_landmarks().ordering == "specimens"
    show("scatter", scattered, (study.alignment, *colours), overlays.scatter_layer)
    magnifying = moves and view.magnification != 1
    show("magnified", magnifying, (*colours, view.magnification), overlays.magnified_layer)
    layers.restyle("landmarks", colours, partial(_row_colours, study, view))
    show(
        "map",
        mapped,
        (*results, view.map_axes, view.diffusion_time),
        partial(overlays.map_layer, dims=dims),
    )
    layers.restyle("map", colours, partial(point_colours, study, view))


def prepare(study: Study, view: View, example: int, progress: Progress) -> None:
    """Paint the phase on screen while still in the worker; painting remembers what it found."""
    if study.segmentation is not None and _paintable(study) and "labels" in view.overlays:
        progress(1.0, "Painting the segments")
        volumes = study.need_scan().volumes
        label_volumes(volumes, study.need_landmarks(), study.labels).volume(example)


def follow_slice(layers: KeptLayers, study: Study, frame: Frame, view: View, dims: Any) -> None:
    """Keep the shape map in the slice that is shown, and facing the camera."""
    layer = layers.get("map")
    if layer is not None and study.shape_map is not None:
        data = beside_the_data(map_coords(study, view), study, frame, dims)
        if not np.array_equal(data, layer.data):
            point, extent = dims.point, dims.range
            with layers.changing():
                layer.data = data
            if dims.range != extent:
                _stay_at(point, dims)


def _stay_at(point: tuple[float, ...], dims: Any) -> None:
    """A slider jumps to its end when it hears of a shorter range, which is after this event."""

    def go_back() -> None:
        dims.events.range.disconnect(go_back)
        dims.point = point

    dims.events.range.connect(go_back, position="last")


def _show_inputs(layers: KeptLayers, study: Study, frame: Frame, view: View) -> None:
    landmarks = study.landmarks
    if study.scan is None:
        layers.remove("scan")
    else:
        layers.put("scan", (study.volumes, frame), partial(layer_data.scan_layer, study, frame))
    if study.scan is None and landmarks is not None and any(landmarks.images):
        layers.put(
            "pictures", (landmarks.images,), partial(layer_data.pictures_layer, study, frame)
        )
    else:
        layers.remove("pictures")
    if landmarks is None and study.scan is None:
        layers.remove("landmarks")
    else:
        build = partial(layer_data.landmarks_layer, study, frame, view)
        layers.put("landmarks", (landmarks, frame, *_results(study)), build)


def _paintable(study: Study) -> bool:
    volumes, landmarks = study.volumes, study.landmarks
    return bool(volumes and landmarks and volumes.n_phases == landmarks.n_examples)


def _results(study: Study) -> Key:
    return study.shape_map, study.segmentation, study.corrections


def _colouring(view: View) -> Key:
    by_distance = view.colouring == "Distance from picked"
    return view.colouring, view.hidden, (view.picked, view.diffusion_time) if by_distance else None


def _row_colours(study: Study, view: View) -> dict[str, np.ndarray]:
    if study.landmarks is None:
        return {}
    return point_colours(study, view, present(study.landmarks.coords)[1])
