"""Connections that are undone together."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

_ALL: "WeakSet[Connections]" = WeakSet()


class Connections:
    """For signals of Qt, napari, psygnal or vispy that may outlive whoever listens."""

    def __init__(self) -> None:
        self._pairs: list[tuple[Any, Callable[..., Any]]] = []
        _ALL.add(self)

    def __len__(self) -> int:
        return len(self._pairs)

    def add(self, signal: Any, slot: Callable[..., Any], **options: Any) -> None:
        signal.connect(slot, **options)
        self._pairs.append((signal, slot))

    def close(self) -> None:
        """Disconnect everything. More can be added afterwards."""
        while self._pairs:
            signal, slot = self._pairs.pop()
            with suppress(RuntimeError, TypeError):  # Qt has deleted one end, and disconnected
                signal.disconnect(slot)


def disconnect_all() -> None:
    """For when Python exits. Qt then deletes its objects in any order, and hides the widgets."""
    for connections in list(_ALL):
        connections.close()
