"""`shapemaps view`"""

import os
import sys
from pathlib import Path
from typing import Annotated

from napari_shapemaps.cli.options import paths_argument
from napari_shapemaps.errors import InputError


def view(
    paths: Annotated[
        list[Path] | None, paths_argument("Scans, landmarks or a .shapemap study.")
    ] = None,
) -> None:
    """Open files in napari, beside the Shape Maps panel."""
    if not has_display():
        raise InputError("There is no display for a window. `shapemaps segment` needs none.")
    from napari_shapemaps.plugin.launch import show

    show(paths=paths or ())


def has_display() -> bool:
    if sys.platform in ("win32", "darwin"):
        return True
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
