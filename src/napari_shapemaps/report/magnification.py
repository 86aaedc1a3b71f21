"""Exaggerated motion, for movies and the viewer. No measure ever rests on it."""

import numpy as np

from napari_shapemaps.measures import mean_of_known


def magnified(points: np.ndarray, factor: float) -> np.ndarray:
    """Exaggerate motion.

    Parameters
    ----------
    points
        (example, ...)
    factor
        How many times as far they are to depart from their mean over the examples.

    Returns
    -------
    numpy.ndarray
        Of the same shape.
    """
    return points + (factor - 1) * (points - mean_of_known(points))
