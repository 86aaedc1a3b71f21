"""Charts on white paper, whatever theme the viewer has given matplotlib."""

from collections.abc import Callable
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError

INK, RULE = "#3b4453", "#b9c0cb"
SUFFIXES = (".svg", ".pdf", ".png")

Draw = Callable[[Axes], Any]
Inches = tuple[float, float]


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


def paper_figure(draw: Draw, size: Inches, *, fitted: bool = True) -> Figure:
    """A `fitted` chart has margins to suit its labels, which takes twice as long to draw."""
    figure = Figure(size, facecolor="white", layout="constrained" if fitted else None)
    ax = figure.add_subplot(facecolor="white")
    ax.tick_params(color=RULE, labelcolor=INK, labelsize=9)
    ax.spines[:].set_color(RULE)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=INK, size=9.5)
    draw(ax)
    if not fitted:
        left, bottom, top = 0.65 / size[0], 0.48 / size[1], 0.3 / size[1]
        ax.set_position((left, bottom, 0.98 - left, 1 - bottom - top))
    return figure


def save_figure(figure: Figure, path: Path, dpi: int) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise FileError(path, f"cannot hold a chart. Name it {', '.join(SUFFIXES)}.")
    content = figure_bytes(figure, path.suffix.lower()[1:], dpi)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)


def figure_bytes(figure: Figure, kind: str = "svg", dpi: int = 200) -> bytes:
    buffer = BytesIO()
    undated = {"Date": None} if kind == "svg" else None
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format=kind, dpi=dpi, facecolor="auto", metadata=undated)
    return buffer.getvalue()
