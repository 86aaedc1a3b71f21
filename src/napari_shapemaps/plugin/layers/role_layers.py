"""One layer for each role, updated in place and only when what it shows has changed."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from math import inf
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer, Points, Surface

from napari_shapemaps.plugin.layers.keywords import ROLE, LayerData

Key = tuple[Any, ...]

# The rest, such as opacity, size and window, is the user's to change once the layer is there.
_FOLLOWS_DATA = (
    *("scale", "translate", "features", "face_color", "border_color", "edge_color"),
    *("symbol", "shown"),
)


class RoleLayers:
    """Our layers in a viewer, each known by its role, such as "scan" or "wire"."""

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self._layers: dict[str, Any] = {}
        self._keys: dict[tuple[str, str], Key] = {}
        self._visible: dict[str, bool] = {}
        self._fresh: set[str] = set()
        self._room = inf
        """How many more layers this turn may add."""
        self.is_behind = False
        """Whether the last turn left new layers for the next."""
        self.writing = False
        """True while we change layers, so that our own events are not taken for the user's."""

    def get(self, role: str) -> Any:
        """The layer, or None if there is none or the user deleted it."""
        layer = self._layers.get(role)
        return layer if layer is not None and layer in self.viewer.layers else None

    def role_of(self, layer: Layer) -> str | None:
        return next((role for role, kept in self._layers.items() if kept is layer), None)

    @property
    def roles(self) -> list[str]:
        return [role for role in self._layers if self.get(role) is not None]

    @property
    def known_roles(self) -> list[str]:
        """Also those whose layer the user deleted."""
        return list(self._layers)

    def put(self, role: str, key: Key, build: Callable[[], LayerData]) -> Any:
        """Show what `build` returns, unless the objects in `key` are those shown already."""
        if role in self._fresh:  # a reader has just built it from the same study
            self._fresh.remove(role)
            self._keys[role, "data"] = key
        if self._unchanged((role, "data"), key):
            return self.get(role)
        layer = self.get(role)
        if layer is None and self._room < 1:
            self.is_behind = True
            return None
        data, keywords, kind = build()
        with self.changing():
            if layer is not None and kind != "tracks" and layer.ndim == len(keywords["units"]):
                (_update_surface if isinstance(layer, Surface) else _update)(layer, data, keywords)
            else:
                keywords = keywords | {"visible": self._visible.get(role, True)}
                layer = self._add(role, Layer.create(data, keywords, kind), replaces=layer)
        self._keys[role, "data"] = key
        self._keys.pop((role, "style"), None)
        return layer

    def restyle(
        self, role: str, key: Key, build: Callable[[], Mapping[str, Any]], aspect: str = "style"
    ) -> None:
        """Set attributes that are cheap to change. Right after `put`, the style counts as set."""
        layer, fresh = self.get(role), aspect == "style" and (role, aspect) not in self._keys
        if layer is not None and not fresh and not self._unchanged((role, aspect), key):
            with self.changing():
                _set(layer, build())
        self._keys[role, aspect] = key

    def reveal(self, role: str, *, visible: bool) -> None:
        """Show or hide a layer, now or when it comes. The user can overrule each change."""
        before, self._visible[role] = self._visible.get(role, True), visible
        layer = self.get(role)
        # Only if it differs, for napari would also put back the tool that the layer last had.
        if visible != before and layer is not None and layer.visible != visible:
            with self.changing():
                layer.visible = visible

    def adopt(self, role: str, layer: Layer) -> None:
        """Take over a layer that a reader added."""
        self.remove(role)
        self._layers[role] = layer
        self._visible.pop(role, None)
        self._fresh.add(role)

    def count_as_shown(self, role: str, key: Key) -> None:
        """Say that the layer holds this already, because the user has changed it there."""
        self._keys[role, "data"] = key

    def forget(self, role: str) -> None:
        """Make the next `put` write the layer afresh, or bring it back."""
        self._keys.pop((role, "data"), None)

    def remove(self, role: str) -> None:
        if (layer := self.get(role)) is not None:
            with self.changing():
                self.viewer.layers.remove(layer)
        self._layers.pop(role, None)
        self._fresh.discard(role)
        self._keys = {slot: key for slot, key in self._keys.items() if slot[0] != role}

    @contextmanager
    def changing(self) -> Iterator[None]:
        before, self.writing = self.writing, True
        try:
            yield
        finally:
            self.writing = before

    @contextmanager
    def turn(self, room: float) -> Iterator[None]:
        """Put off new layers beyond so many. Each keeps the window waiting for about 0.1 s."""
        self.is_behind, self._room = False, 0 if self._fresh and room < inf else room
        try:
            yield
        finally:
            self._room = inf

    def _add(self, role: str, layer: Layer, replaces: Layer | None) -> Layer:
        layers = self.viewer.layers
        active, layer.metadata[ROLE] = layers.selection.active, role
        if replaces is not None:
            layer.visible = replaces.visible
            layers.remove(replaces)
        self._layers[role] = layer
        self._room -= replaces is None
        # Inserting under other layers makes napari's list report rows that Qt does not know yet.
        place = self._place_for(role, layer)
        stays_active = active in layers and (role != "landmarks" or self.get("scan") is not None)
        # Unannounced, or napari would switch its controls twice, and draw the window each time.
        with layers.selection.events.blocker_all() if stays_active else nullcontext():
            layers.append(layer)
            layers.move(len(layers) - 1, place)
            if stays_active:
                layers.selection.active = active
                layer.update_highlight_visibility(False)
        return layer

    def _place_for(self, role: str, layer: Layer) -> int:
        """Voxels and the sac, which would tint the wire, go under our points and surfaces."""
        layers = self.viewer.layers
        above = [self.get(other) for other in self.roles]
        if role not in ("scan", "pictures"):
            if not isinstance(layer, Image | Labels) and role != "sac":
                return len(layers)
            above = [other for other in above if not isinstance(other, Image | Labels)]
        return min(map(layers.index, above), default=len(layers))

    def _unchanged(self, slot: tuple[str, str], key: Key) -> bool:
        old = self._keys.get(slot)
        return old is not None and len(old) == len(key) and all(map(_same, old, key))


def _same(a: Any, b: Any) -> bool:
    return a is b or (isinstance(a, str | bytes | int | float | tuple | frozenset) and a == b)


def _update(layer: Any, data: Any, keywords: dict[str, Any]) -> None:
    if isinstance(layer, Points) and len(data) != len(layer.data):
        layer.selected_data = set()
    layer.data = data
    layer.metadata.update(keywords.get("metadata", {}))
    names = (*_FOLLOWS_DATA, "colormap", "name") if isinstance(layer, Labels) else _FOLLOWS_DATA
    _set(layer, {name: keywords[name] for name in names if name in keywords})


def _update_surface(layer: Any, data: Any, keywords: dict[str, Any]) -> None:
    """Hidden meanwhile, or napari would slice the new vertices with the old colours."""
    visible, layer.visible = layer.visible, False
    layer.data, layer.vertex_colors = data, keywords["vertex_colors"]
    layer.visible = visible


def _set(layer: Any, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        is_empty = name.endswith("_color") and not len(layer.data)
        is_same = name in ("shown", "scale") and np.array_equal(getattr(layer, name), value)
        if not (is_empty or is_same):
            setattr(layer, name, value)
