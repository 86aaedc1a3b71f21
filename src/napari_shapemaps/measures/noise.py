"""What error alone looks like in the measures."""

import numpy as np

from napari_shapemaps.measures.trajectories import amplitude


def mean_error(deviation: float, dims: int) -> float:
    """The mean length of a Gaussian error.

    Parameters
    ----------
    deviation
        Its standard deviation in each coordinate.
    dims
        2 or 3.

    Returns
    -------
    float
    """
    return deviation * float(np.sqrt(np.pi / 2 if dims == 2 else 8 / np.pi))


def amplitude_at_rest(error: float, examples: int, dims: int) -> float:
    """The amplitude that error alone gives a landmark which does not move.

    Parameters
    ----------
    error
        How far off it is on average.
    examples, dims
        In how many examples and dimensions.

    Returns
    -------
    float
        The median of simulated tracks.
    """
    trials = int(np.clip(20_000 // examples, 5, 2000))
    tracks = np.random.default_rng(0).normal(size=(examples, trials, dims))
    return float(np.median(amplitude(tracks))) * error / mean_error(1, dims)
