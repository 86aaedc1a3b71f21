"""Asking for a result that a study may not have yet."""

from typing import TypeVar

from napari_shapemaps.errors import InputError

Result = TypeVar("Result")


def required(result: Result | None, what: str) -> Result:
    """Insist on a stage's result.

    Parameters
    ----------
    result
        None if the stage has not been run.
    what
        Its name, for the error that then asks for it.

    Returns
    -------
    object
        The result.
    """
    if result is None:
        raise InputError(f"This needs the {what} first. Run the analysis.")
    return result
