"""`shapemaps view`"""

import os
import sys
from importlib.util import find_spec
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
    if reason := why_no_window():
        raise InputError(f"{reason}, so no window can open. `shapemaps segment` needs none.")
    from napari_shapemaps.plugin.launch import show

    show(paths=paths or ())


def why_no_window() -> str:
    """What stands in the way of a window; empty if nothing does."""
    needs_server = sys.platform not in ("win32", "darwin")
    if needs_server and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return "There is no display"
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        return "Qt is not installed (pip install PyQt6)"
    return ""
