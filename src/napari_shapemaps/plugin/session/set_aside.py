"""Layers of the user's own on one patient's scan, which must not lie on the next patient's."""

from typing import Any

from napari_shapemaps.plugin.layers import ROLE, RoleLayers
from napari_shapemaps.plugin.session.history import OpenCase
from napari_shapemaps.study import Study


def swap_own_layers(
    kept: RoleLayers, left: tuple[Study, OpenCase], study: Study, case: OpenCase
) -> int:
    """Put them away with the case that is `left`, and bring back those of `case`.

    Returns how many were put away. Undo brings them back, with their case.
    """
    (before, old_case), layers = left, kept.viewer.layers
    own: list[Any] = []
    had_patient = before.scan is not None and bool(before.scan.whole.paths or before.synthetic)
    if had_patient and study.scan is not before.scan and (study.scan or study.landmarks):
        own = [layer for layer in layers if ROLE not in layer.metadata]
    with kept.changing():
        for layer in own:
            layers.remove(layer)
        while case.set_aside:
            layers.append(case.set_aside.pop(0))
    old_case.set_aside += own
    return len(own)
