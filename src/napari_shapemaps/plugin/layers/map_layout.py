"""The shape map's coordinates, laid out so that each landmark can be seen and picked."""

import numpy as np

from napari_shapemaps.plugin.layers.view_options import ViewOptions
from napari_shapemaps.study import Study

SPOT_SIZE, GOLDEN_ANGLE = 0.02, np.pi * (3 - np.sqrt(5))


def map_coords(study: Study, view: ViewOptions) -> np.ndarray:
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
