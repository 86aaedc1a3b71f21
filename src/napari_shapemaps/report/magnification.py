"""Exaggerated motion, for movies and the viewer. No measure ever rests on it."""

import numpy as np

from napari_shapemaps.measures import mean_of_known


def magnified(points: np.ndarray, factor: float) -> np.ndarray:
    """Positions (example, ...) that depart `factor` times as far from their mean over examples."""
    return points + (factor - 1) * (points - mean_of_known(points))
