"""Charts on white paper, whatever theme the viewer has given matplotlib."""

from collections.abc import Callable
from io import BytesIO, StringIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.figure import Figure

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError

INK, RULE = "#3b4453", "#b9c0cb"
SUFFIXES = (".svg", ".pdf", ".png")
_POINTS = 72
"""To the inch: the unit of an SVG file."""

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
    if kind == "svg":
        return _svg(figure, dpi).encode()
    buffer = BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, facecolor="auto")
    return buffer.getvalue()


class _TextRenderer(RendererSVG):
    """matplotlib's own switch for this is global, and charts are drawn in worker threads."""

    def _draw_text_as_path(self, *args: Any, **options: Any) -> None:
        self._draw_text_as_text(*args, **options)


def _svg(figure: Figure, dpi: int) -> str:
    text, own_dpi, (width, height) = StringIO(), figure.dpi, figure.get_size_inches()
    vectors = _TextRenderer(
        width * _POINTS, height * _POINTS, text, image_dpi=dpi, metadata={"Date": None}
    )
    figure.set_dpi(_POINTS)
    try:
        figure.draw(MixedModeRenderer(figure, width, height, dpi, vectors))  # type: ignore[arg-type]
    finally:
        figure.set_dpi(own_dpi)
    vectors.finalize()
    return text.getvalue()
