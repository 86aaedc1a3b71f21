"""How far things travel. Tracks are (example, track, d), with NaN in the gaps."""

import numpy as np

from napari_shapemaps.vectors import lengths


def spread(values: np.ndarray) -> np.ndarray:
    """The largest minus the smallest value along the first axis.

    Parameters
    ----------
    values
        NaN in the gaps.

    Returns
    -------
    numpy.ndarray
        NaN where there are fewer than two.
    """
    extent = np.fmax.reduce(values) - np.fmin.reduce(values)
    return np.where(np.isfinite(values).sum(0) > 1, extent, np.nan)


def percent_spread(values: np.ndarray) -> np.ndarray:
    """`spread` as a percentage of the smallest value."""
    smallest = np.fmin.reduce(values)
    return 100 * spread(values) / np.where(smallest > 0, smallest, np.nan)


def mean_of_known(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean without the gaps.

    Parameters
    ----------
    values
        NaN in the gaps.
    axis
        Along which.

    Returns
    -------
    numpy.ndarray
        NaN, and no warning, where nothing is known.
    """
    known = ~np.isnan(values)
    count = known.sum(axis)
    return values.sum(axis, where=known) / np.where(count > 0, count, np.nan)


def first_known(values: np.ndarray) -> np.ndarray:
    """The first entry along the first axis that is not a gap.

    Parameters
    ----------
    values
        NaN in the gaps.

    Returns
    -------
    numpy.ndarray
        Without that axis.
    """
    return np.take_along_axis(values, np.isnan(values).argmin(0)[None], 0)[0]


def amplitude(tracks: np.ndarray) -> np.ndarray:
    """The largest distance between any two examples of each track.

    Two positions are no farther apart than the sum of their distances from the track's middle.
    Going from the outermost inwards therefore finds the exact answer after few of the pairs.

    Parameters
    ----------
    tracks
        (example, track, d), NaN in the gaps.

    Returns
    -------
    numpy.ndarray
        (track,), NaN for one that is seen less than twice.
    """
    middle = (np.fmax.reduce(tracks) + np.fmin.reduce(tracks)) / 2
    radii = lengths(tracks - middle)
    order = np.argsort(-radii, axis=0)
    radii = np.take_along_axis(radii, order, 0)
    tracks = np.take_along_axis(tracks, order[..., None], 0)
    best = np.where(np.isfinite(radii).sum(0) > 1, 0.0, np.nan)
    undecided = np.arange(len(best))
    for outer in range(len(tracks) - 1):
        needed = best[undecided] - radii[outer, undecided]
        hopeful = radii[outer + 1, undecided] > needed
        if not hopeful.any():
            break
        undecided = undecided[hopeful]
        stop = (radii[:, undecided] > needed[hopeful]).sum(0).max()
        distances = lengths(tracks[outer + 1 : stop, undecided] - tracks[outer, undecided])
        best[undecided] = np.fmax(best[undecided], np.fmax.reduce(distances))
    return best


def path_length(tracks: np.ndarray, *, closed: bool) -> np.ndarray:
    """The summed steps of each track, straight across gaps, and back to its start if `closed`."""
    seen = ~np.isnan(tracks[..., 0])
    latest = np.maximum.accumulate(np.where(seen, np.arange(len(tracks))[:, None], 0))
    held = np.take_along_axis(tracks, latest[..., None], 0)
    total = np.nansum(lengths(np.diff(held, axis=0)), axis=0)
    if closed:
        total += lengths(held[-1] - first_known(tracks))
    return np.where(seen.sum(0) > 1, total, np.nan)


def rotation_amplitude(rotations: np.ndarray) -> float:
    """The largest angle in degrees between any two of the rotations (example, d, d)."""
    return float(_angle(amplitude(rotations.reshape(len(rotations), 1, -1)))[0])


def rotation_from_first(rotations: np.ndarray) -> np.ndarray:
    """The angle in degrees from the first of the rotations (example, d, d) to each."""
    flat = rotations.reshape(len(rotations), -1)
    return _angle(lengths(flat - first_known(flat)))


def _angle(distance: np.ndarray) -> np.ndarray:
    # The entries of two rotation matrices that differ by an angle a lie √8 sin(a / 2) apart.
    return np.degrees(2 * np.arcsin(np.minimum(distance / np.sqrt(8), 1)))
