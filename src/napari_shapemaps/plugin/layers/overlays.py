"""A study's results as napari layer data."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.utils import Colormap

from napari_shapemaps.measures import first_known
from napari_shapemaps.plugin.layers.arrangement import beside_the_data, bounds
from napari_shapemaps.plugin.layers.camera import camera_axes
from napari_shapemaps.plugin.layers.colouring import Colours
from napari_shapemaps.plugin.layers.geometry import Frame, present
from napari_shapemaps.plugin.layers.inputs import (
    landmark_size,
    point_colours,
    point_size,
    point_style,
    position_features,
    result_features,
    sequence_metadata,
)
from napari_shapemaps.plugin.layers.keywords import LayerData
from napari_shapemaps.plugin.layers.map_layout import map_coords
from napari_shapemaps.plugin.layers.surroundings import wire_reach
from napari_shapemaps.plugin.layers.view_options import OVERLAYS, ViewOptions
from napari_shapemaps.plugin.layers.wire_tubes import tube_radius
from napari_shapemaps.report import magnified
from napari_shapemaps.study import Study, required
from napari_shapemaps.vectors import box_corners
from napari_shapemaps.volumes import Index


def map_layer(
    study: Study, frame: Frame, view: ViewOptions, colours: Colours, viewer: Any
) -> LayerData:
    keywords = {
        "name": OVERLAYS["map"],
        "features": result_features(study),
        **point_style(study, frame),
        **point_colours(colours),
        **frame.axes(per_example=False),
        "border_color": "transparent",
        "border_width": 0,
        "blending": "translucent_no_depth",
    }
    if study.device is not None:
        keywords["size"] = 3 * tube_radius(study)
    return map_positions(study, frame, view, viewer), keywords, "points"


def map_positions(study: Study, frame: Frame, view: ViewOptions, viewer: Any) -> np.ndarray:
    """The shape map in the viewer: beside the data, facing the camera, and in any slice shown."""
    dims, axes = viewer.dims, camera_axes(viewer)
    outline = box_corners(*bounds(study, frame))
    displayed = np.array(dims.displayed) - dims.ndim
    if len(displayed) > frame.n_dims or displayed.min() < -frame.n_dims:  # examples along an axis
        displayed, axes = np.array([-2, -1]), np.array([[0, 1], [-1, 0]])
    if len(axes) == 3 and study.device is not None and "rendering" in view.overlays:
        wire, reach = frame.to_view(study.device.points), wire_reach(study.device)
        outline = np.concatenate([wire + sign * reach * axes[0] for sign in (-1, 1)])
    coords = map_coords(study, view)
    data = np.tile(np.resize(dims.point[::-1], frame.n_dims)[::-1], (len(coords), 1)).astype(float)
    data[:, displayed] = beside_the_data(coords, outline[:, displayed], axes)
    return data


def tracks_layer(study: Study, frame: Frame, view: ViewOptions, colours: Colours) -> LayerData:
    coords = _only_visible(shown_positions(study, view), colours)
    members, (examples, count) = present(coords)[1], coords.shape[:2]
    table = Colormap(colours.landmarks, interpolation="zero", name="landmarks")
    keywords = {
        "name": OVERLAYS["tracks"],
        "features": {"colour": (members + 0.5) / count},
        "colormaps_dict": {"colour": table},
        "color_by": "colour",
        "tail_length": min(examples, 30),
        "head_length": examples if study.need_landmarks().ordering == "cycle" else 0,
        "blending": "translucent_no_depth",
        **frame.axes(),
    }
    return np.column_stack([members, frame.rows(coords)]), keywords, "tracks"


def vectors_layer(study: Study, frame: Frame, view: ViewOptions, colours: Colours) -> LayerData:
    """From where each landmark was first seen to where it is."""
    coords = _only_visible(study.need_landmarks().coords, colours)
    starts = frame.rows(np.where(np.isnan(coords), np.nan, first_known(coords)))
    steps = (frame.rows(coords) - starts) * view.magnification
    keywords = {
        "name": OVERLAYS["vectors"],
        "edge_color": colours.landmarks[present(coords)[1]],
        "edge_width": point_size(study, frame) / 3,
        "vector_style": "triangle",
        "opacity": 1.0,
        "blending": "translucent_no_depth",
        **frame.axes(),
    }
    return np.stack([starts, steps], axis=1), keywords, "vectors"


def aligned_layer(study: Study, frame: Frame, view: ViewOptions, colours: Colours) -> LayerData:
    coords = required(study.alignment, "alignment").coords
    examples, members = present(coords)
    # Aligned shapes lie where the first example does, so they all take its place in the viewer.
    data = np.column_stack([examples, frame.to_view(coords[examples, members])])
    keywords = _moving_points(study, frame, colours, members)
    keywords["symbol"] = "square"
    keywords["features"] |= position_features(study.need_landmarks(), coords)
    metadata = sequence_metadata(study, replace(frame, matrices=frame.matrices[:1]))
    return data, keywords | {"name": OVERLAYS["aligned"], "metadata": metadata}, "points"


def scatter_layer(study: Study, frame: Frame, view: ViewOptions, colours: Colours) -> LayerData:
    """All aligned specimens at once, which shows where they vary."""
    data, keywords, kind = aligned_layer(study, frame, view, colours)
    keywords |= {
        "name": "All aligned",
        "size": keywords["size"] / 2,
        "canvas_size_limits": (5, 12),
        "border_width": 0,
        "opacity": 0.6,
        "blending": "translucent_no_depth",
        "metadata": {},
        **frame.axes(per_example=False),
    }
    return data[:, 1:], keywords, kind


def magnified_layer(study: Study, frame: Frame, view: ViewOptions, colours: Colours) -> LayerData:
    """A layer of its own, so that exaggerated positions are never edited, saved or measured."""
    coords = shown_positions(study, view)
    keywords = _moving_points(study, frame, colours, present(coords)[1])
    keywords |= landmark_size(study, frame, view)
    return frame.rows(coords), keywords | {"name": "Magnified motion"}, "points"


def shown_positions(study: Study, view: ViewOptions) -> np.ndarray:
    """The landmarks' coordinates, with their motion as magnified as the view asks."""
    coords = study.need_landmarks().coords
    return coords if view.magnification == 1 else magnified(coords, view.magnification)


def _moving_points(
    study: Study, frame: Frame, colours: Colours, members: np.ndarray
) -> dict[str, Any]:
    return {
        "features": {name: values[members] for name, values in result_features(study).items()},
        **point_style(study, frame),
        **point_colours(colours, members),
        **frame.axes(),
    }


def _only_visible(coords: np.ndarray, colours: Colours) -> np.ndarray:
    return np.where(colours.shown[:, None], coords, np.nan)


def crop_layer(study: Study, frame: Frame, box: tuple[Index, Index]) -> LayerData:
    """A tint over the voxels of a box, made of two large voxels a side."""
    whole = study.need_scan().whole
    data, placement = frame.image(whole.cropped(*box), whole)
    voxel, size = np.array(placement["scale"][1:]), np.array(data.shape[1:])
    keywords = {
        "name": "Crop box",
        "colormap": "cyan",
        "contrast_limits": (0, 1),
        "opacity": 0.15,
        "blending": "additive",
        "projection_mode": "none",
        "scale": voxel * size / 2,
        "translate": placement["translate"][1:] + voxel * (size / 4 - 0.5),
        **frame.axes(per_example=False),
    }
    return np.ones([2] * frame.n_dims, np.float32), keywords, "image"
