"""Charts on white paper, whatever theme the viewer has given matplotlib."""

from collections.abc import Callable
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError

INK, RULE = "#3b4453", "#b9c0cb"
SUFFIXES = (".svg", ".pdf", ".png")

Draw = Callable[[Axes], Any]
Inches = tuple[float, float]
Margins = tuple[float, float, float, float]
"""Inches at the left, bottom, right and top."""


def save_chart(
    draw: Draw, path: str | PathLike[str], size: Inches = (6.0, 4.0), dpi: int = 300
) -> None:
    """Write a chart for a paper.

    Parameters
    ----------
    draw
        Draws into the axes that it is given, such as `partial(draw_profile, study=study)`.
    path
        Its suffix names the format: .svg, whose text stays editable, .pdf or .png.
    size
        Width and height in inches.
    dpi
        Of a PNG, and of any pictures in the other formats.
    """
    save_figure(paper_figure(draw, size), Path(path), dpi)


def paper_figure(draw: Draw, size: Inches, margins: Margins | None = None) -> Figure:
    """Draw one chart in dark ink on white.

    Parameters
    ----------
    draw
        Draws into the axes that it is given.
    size
        Width and height in inches.
    margins
        Without them, they are fitted to the labels, which takes twice as long.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure = Figure(size, facecolor="white", layout=None if margins else "constrained")
    if margins:
        left, bottom, right, top = np.divide(margins, size * 2).tolist()
        figure.subplots_adjust(left, bottom, 1 - right, 1 - top)
    ax = figure.add_subplot(facecolor="white")
    ax.tick_params(color=RULE, labelcolor=INK, labelsize=9)
    ax.spines[:].set_color(RULE)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=INK, size=9.5)
    draw(ax)
    return figure


def save_figure(figure: Figure, path: Path, dpi: int) -> None:
    """Write a figure so that the file is either whole or not there.

    Parameters
    ----------
    figure
        Any.
    path, dpi
        As for `save_chart`.
    """
    if path.suffix.lower() not in SUFFIXES:
        raise FileError(path, f"cannot hold a chart. Name it {', '.join(SUFFIXES)}.")
    content = figure_bytes(figure, path.suffix.lower()[1:], dpi)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def figure_bytes(figure: Figure, kind: str = "svg", dpi: int = 200) -> bytes:
    """Render a figure without a date, and in SVG with its text as text.

    Parameters
    ----------
    figure
        Any.
    kind
        "svg", "pdf" or "png".
    dpi
        Of a PNG, and of any pictures in the other formats.

    Returns
    -------
    bytes
    """
    buffer = BytesIO()
    undated = {"Date": None} if kind == "svg" else None
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format=kind, dpi=dpi, facecolor="auto", metadata=undated)
    return buffer.getvalue()
