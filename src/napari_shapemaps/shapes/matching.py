"""Match new examples to the landmarks that a model knows."""

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence


def matched_columns(new: LandmarkSequence, known: LandmarkSequence) -> np.ndarray:
    """Pair landmarks by name, or by order where one side only numbers them and the counts agree.

    Parameters
    ----------
    new
        The landmarks to place.
    known
        A model's.

    Returns
    -------
    numpy.ndarray
        For each known landmark its index in `new`, or -1 where `new` does not have it.
    """
    if new.n_dims != known.n_dims:
        raise InputError(f"These landmarks are {new.n_dims}D, but the model is {known.n_dims}D.")
    if new.units and known.units and new.units != known.units:
        raise InputError(f"These landmarks are in {new.units}, but the model is in {known.units}.")
    index = {name: column for column, name in enumerate(new.names)}
    columns = np.array([index.get(name, -1) for name in known.names])
    same_count = new.n_landmarks == known.n_landmarks
    if (columns >= 0).all():
        return columns
    if same_count and (_only_numbered(new) or _only_numbered(known)):
        return np.arange(new.n_landmarks)
    if _only_numbered(new):
        raise InputError(
            f"There are {new.n_landmarks} unnamed landmarks, but the model has "
            f"{known.n_landmarks}. Give them the model's names, or mark absent ones as missing."
        )
    if (columns < 0).all():
        raise InputError(
            f"No landmark has one of the model's names, such as {known.names[0]!r}. "
            "Give them the same names."
        )
    return columns


def matched_coords(new: LandmarkSequence, known: LandmarkSequence) -> np.ndarray:
    """Put new examples in the order of a model's landmarks.

    Parameters
    ----------
    new, known
        As for `matched_columns`.

    Returns
    -------
    numpy.ndarray
        (example, known landmark, d), NaN for those that they lack.
    """
    columns = matched_columns(new, known)
    return np.where(columns[:, None] >= 0, new.coords[:, columns], np.nan)


def _only_numbered(landmarks: LandmarkSequence) -> bool:
    return all(name == str(number) for number, name in enumerate(landmarks.names, 1))
