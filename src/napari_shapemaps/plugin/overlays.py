"""A study's results as napari layer data."""

from dataclasses import replace
from typing import Any

import numpy as np
from napari.utils import Colormap, DirectLabelColormap

from napari_shapemaps.colours import segment_rgba
from napari_shapemaps.ct import density_volumes, label_volumes
from napari_shapemaps.measures import first_known, mean_of_known
from napari_shapemaps.plugin.geometry import Frame, present
from napari_shapemaps.plugin.layer_data import (
    LayerData,
    point_colours,
    point_size,
    point_style,
    result_features,
    sequence_metadata,
)
from napari_shapemaps.plugin.placement import beside_the_data
from napari_shapemaps.plugin.view import (
    OVERLAYS,
    View,
    landmark_colours,
    map_coords,
    visible_landmarks,
)
from napari_shapemaps.study import Index, Study, required


def map_layer(study: Study, frame: Frame, view: View, dims: Any) -> LayerData:
    keywords = {
        "name": OVERLAYS["map"],
        "features": result_features(study),
        **point_style(study, frame),
        **point_colours(study, view),
        **frame.axes(per_example=False),
        "border_color": "transparent",
        "border_width": 0,
        "blending": "translucent_no_depth",
    }
    return beside_the_data(map_coords(study, view), study, frame, dims), keywords, "points"


def labels_layer(study: Study, frame: Frame, view: View) -> LayerData:
    scan = study.need_scan()
    painted = label_volumes(scan.volumes, study.need_landmarks(), study.labels)
    data, placement = frame.image(painted, scan.whole)
    keywords = {
        "name": OVERLAYS["labels"],
        "colormap": label_colours(study, view),
        "opacity": 0.9,
        "blending": "translucent_no_depth",  # or the wire would hide the landmarks inside it
        "projection_mode": "none",
        "cache": False,
    }
    return data, keywords | placement, "labels"


def label_colours(study: Study, view: View) -> DirectLabelColormap:
    colours: dict[int | None, Any] = dict.fromkeys([None, 0], np.zeros(4))
    colours |= {n: segment_rgba(n) for n in study.segment_names if n not in view.hidden}
    return DirectLabelColormap(color_dict=colours)


def density_layer(study: Study, frame: Frame, view: View) -> LayerData:
    scan, density = study.need_scan(), required(study.shape_map, "shape map").density
    painted = density_volumes(scan.volumes, study.need_landmarks(), density)
    data, placement = frame.image(painted, scan.whole)
    keywords = {
        "name": OVERLAYS["density"],
        "colormap": "inferno",
        "contrast_limits": (0, float(density.max())),
        "rgb": False,
        "blending": "additive",
        "projection_mode": "none",
        "cache": False,
    }
    return data, keywords | placement, "image"


def tracks_layer(study: Study, frame: Frame, view: View) -> LayerData:
    coords = _only_visible(magnified(study, view), study, view)
    members, (examples, count) = present(coords)[1], coords.shape[:2]
    colours = Colormap(landmark_colours(study, view), interpolation="zero", name="landmarks")
    keywords = {
        "name": OVERLAYS["tracks"],
        "features": {"colour": (members + 0.5) / count},
        "colormaps_dict": {"colour": colours},
        "color_by": "colour",
        "tail_length": min(examples, 30),
        "head_length": examples if study.need_landmarks().ordering == "cycle" else 0,
        "blending": "translucent_no_depth",
        **frame.axes(),
    }
    return np.column_stack([members, frame.rows(coords)]), keywords, "tracks"


def vectors_layer(study: Study, frame: Frame, view: View) -> LayerData:
    """From where each landmark was first seen to where it is."""
    coords = _only_visible(study.need_landmarks().coords, study, view)
    starts = frame.rows(np.where(np.isnan(coords), np.nan, first_known(coords)))
    steps = (frame.rows(coords) - starts) * view.magnification
    keywords = {
        "name": OVERLAYS["vectors"],
        "edge_color": landmark_colours(study, view)[present(coords)[1]],
        "edge_width": point_size(study, frame) / 3,
        "vector_style": "triangle",
        "opacity": 1.0,
        "blending": "translucent_no_depth",
        **frame.axes(),
    }
    return np.stack([starts, steps], axis=1), keywords, "vectors"


def aligned_layer(study: Study, frame: Frame, view: View) -> LayerData:
    coords = required(study.alignment, "alignment").coords
    examples, members = present(coords)
    # Aligned shapes lie where the first example does, so they all take its place in the viewer.
    data = np.column_stack([examples, frame.to_view(coords[examples, members])])
    keywords = _moving_points(study, frame, view, members) | {"symbol": "square"}
    metadata = sequence_metadata(study, replace(frame, matrices=frame.matrices[:1]))
    return data, keywords | {"name": OVERLAYS["aligned"], "metadata": metadata}, "points"


def scatter_layer(study: Study, frame: Frame, view: View) -> LayerData:
    """All aligned specimens at once, which shows where they vary."""
    data, keywords, kind = aligned_layer(study, frame, view)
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


def magnified_layer(study: Study, frame: Frame, view: View) -> LayerData:
    """A layer of its own, so that exaggerated positions are never edited, saved or measured."""
    coords = magnified(study, view)
    keywords = _moving_points(study, frame, view, present(coords)[1])
    return frame.rows(coords), keywords | {"name": "Magnified motion"}, "points"


def magnified(study: Study, view: View) -> np.ndarray:
    coords = study.need_landmarks().coords
    return coords + (view.magnification - 1) * (coords - mean_of_known(coords))


def _moving_points(study: Study, frame: Frame, view: View, members: np.ndarray) -> dict[str, Any]:
    return {
        "features": {name: values[members] for name, values in result_features(study).items()},
        **point_style(study, frame),
        **point_colours(study, view, members),
        **frame.axes(),
    }


def _only_visible(coords: np.ndarray, study: Study, view: View) -> np.ndarray:
    return np.where(visible_landmarks(study, view)[:, None], coords, np.nan)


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
