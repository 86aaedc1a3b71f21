"""Ending in good order when a script ends with its viewer still open."""

import concurrent.futures.thread  # noqa: F401 (its own hook must come first, so that it runs last)
import threading
from collections.abc import Callable
from weakref import WeakMethod

from napari_shapemaps.plugin.session.connections import disconnect_all

_closers: list[WeakMethod] = []


def close_at_exit(close: Callable[[], None]) -> None:
    """Call a method as Python exits, if its object is still there. The latest goes first."""
    _closers[:] = [*(each for each in _closers if each()), WeakMethod(close)]


def _close_all() -> None:
    while _closers:
        if close := _closers.pop()():
            close()
    disconnect_all()


# `atexit` is too late: Python has then waited for all work, and its threads take no last save.
threading._register_atexit(_close_all)  # type: ignore[attr-defined]
