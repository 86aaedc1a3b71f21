"""What the reports of a case and of a cohort are both made of: templates, columns and charts."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_shapemaps.colours import segment_colour

INK, RULE = "#3b4453", "#b9c0cb"

Draw = Callable[[Axes], None]


@dataclass(frozen=True)
class Column:
    title: str
    unit: str
    cells: list[str]


def environment(*packages: str) -> Environment:
    """For the report's templates and those of other packages. Every value in them stays text."""
    loader = ChoiceLoader([PackageLoader(name) for name in (*packages, "napari_shapemaps.report")])
    templates = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["colour"] = segment_colour
    return templates


def chart(draw: Draw, *, rasterise: bool = False) -> str:
    """A chart for white paper. Its colours are set here, since a dark viewer may own rcParams."""
    figure = Figure((4.3, 3.0), facecolor="white")
    ax = figure.add_axes((0.15, 0.16, 0.83, 0.74), facecolor="white")
    ax.tick_params(color=RULE, labelcolor=INK, labelsize=9)
    ax.spines[:].set_color(RULE)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set(color=INK, size=9.5)
    draw(ax)
    if not ax.axison:
        ax.set_position((0, 0, 1, 1))
    buffer = BytesIO()
    if rasterise:
        figure.savefig(buffer, format="png", dpi=200, facecolor="white")
        return data_url(buffer.getvalue(), "png")
    figure.savefig(buffer, format="svg", dpi=150, facecolor="white", metadata={"Date": None})
    return data_url(buffer.getvalue(), "svg+xml")


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
