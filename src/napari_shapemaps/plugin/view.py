"""How the user wants a study shown, and the colours that follow from it."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps

from napari_shapemaps.colours import segment_rgba
from napari_shapemaps.study import Study

COLOURINGS = {
    "Segment": "One colour for each segment; outliers are grey.",
    "Segment and density": "The segment's colour, paler where the shape map is sparse.",
    "Density": "Density in the shape map, from dark (sparse) to yellow (dense).",
    "Confidence": "How sure each landmark's segment is, from dark (0) to yellow (1).",
    "Distance from picked": "Diffusion distance from the picked landmark; yellow is near.",
    "Tracking confidence": "Each landmark's least sure position, from dark (0) to yellow (1).",
    "Reference label": "The labels that came with the landmarks or that you assigned.",
}

OVERLAYS = {
    "map": "Shape map",
    "labels": "Segment labels",
    "density": "Density",
    "tracks": "Trajectories",
    "vectors": "Displacements",
    "aligned": "Aligned landmarks",
}

SPOT_SIZE, GOLDEN_ANGLE = 0.02, np.pi * (3 - np.sqrt(5))

UNSEGMENTED = np.array([1.0, 0.85, 0.4, 1.0])


@dataclass(frozen=True)
class View:
    colouring: str = "Segment"
    overlays: frozenset[str] = frozenset({"map", "labels"})
    hidden: frozenset[int] = frozenset()
    """Segments."""
    magnification: float = 1.0
    picked: int | None = None
    """The landmark that distances are coloured from."""
    relative_to: int | None = None
    """The segment that measures take as static."""
    map_axes: tuple[int, int, int] = (0, 1, 2)
    diffusion_time: float | None = None
    """None shows the map as it was computed."""


def shown_labels(study: Study) -> np.ndarray | None:
    """The segments to paint, which outlast an edit until the next run. -1 is none."""
    if study.segmentation is not None:
        return study.labels
    if not study.outdated_labels:
        return None
    return np.array([study.outdated_labels.get(name, -1) for name in study.need_landmarks().names])


def landmark_colours(study: Study, view: View) -> np.ndarray:
    """(landmark, RGBA)."""
    landmarks, labels = study.need_landmarks(), shown_labels(study)
    if (values := _scalar(study, view)) is not None:
        return colormaps["viridis"](values)
    if view.colouring == "Reference label" and landmarks.labels is not None:
        return segment_rgba(landmarks.labels)
    if labels is None:
        return np.tile(UNSEGMENTED, (landmarks.n_landmarks, 1))
    colours = np.where(labels[:, None] < 0, UNSEGMENTED, segment_rgba(labels))
    if view.colouring == "Segment and density" and study.shape_map is not None:
        brightest = colours[:, :3].max(1, keepdims=True)
        saturation = 0.15 + 0.85 * _unit_range(study.shape_map.density)[:, None]
        colours[:, :3] = brightest + saturation * (colours[:, :3] - brightest)
    return colours


def visible_landmarks(study: Study, view: View) -> np.ndarray:
    labels = shown_labels(study)
    if labels is None:
        return np.ones(study.need_landmarks().n_landmarks, bool)
    return ~np.isin(labels, list(view.hidden))


def map_coords(study: Study, view: View) -> np.ndarray:
    """(landmark, 3): the chosen dimensions of the shape map, centred and within -1 to 1."""
    shape_map = study.shape_map
    if shape_map is None:
        return np.empty((0, 3))
    density = shape_map.density
    if view.diffusion_time is not None:
        shape_map = shape_map.at_time(view.diffusion_time)
    coords = np.pad(shape_map.coords, [(0, 0), (0, 1)])
    coords = coords[:, np.minimum(view.map_axes, coords.shape[1] - 1)]
    coords = coords - (coords.max(0) + coords.min(0)) / 2
    coords = coords / (np.abs(coords).max() or 1)
    coords[:, :2] += _fanned_out(coords[:, :2], density)
    return coords / (np.abs(coords).max() or 1)


def _fanned_out(points: np.ndarray, density: np.ndarray) -> np.ndarray:
    """Offsets that lay coinciding points out as a sunflower, the densest in its middle.

    A well-separated segment is a single spot in the map, where nothing could be seen or picked.
    """
    spots = np.unique(np.round(points / SPOT_SIZE) @ [1, 1j], return_inverse=True)[1]
    order = np.lexsort((-density, spots))
    rank = np.empty(len(points))
    rank[order] = np.arange(len(points)) - np.searchsorted(spots[order], spots[order])
    radius = min(0.03, 0.3 / np.sqrt(len(points))) * np.sqrt(rank)
    return radius[:, None] * np.column_stack(
        [np.cos(GOLDEN_ANGLE * rank), np.sin(GOLDEN_ANGLE * rank)]
    )


def _scalar(study: Study, view: View) -> np.ndarray | None:
    shape_map, confidence = study.shape_map, study.need_landmarks().confidence
    match view.colouring:
        case "Density" if shape_map is not None:
            return _unit_range(shape_map.density)
        case "Confidence" if study.segmentation is not None:
            return study.segmentation.confidence
        case "Distance from picked" if shape_map is not None and view.picked is not None:
            timed = shape_map.at_time(view.diffusion_time or shape_map.settings.diffusion_time)
            return 1 - _unit_range(timed.distances_from(view.picked))
        case "Tracking confidence" if confidence is not None:
            return np.nan_to_num(confidence).min(0)
    return None


def _unit_range(values: np.ndarray) -> np.ndarray:
    return values / (values.max() or 1)
