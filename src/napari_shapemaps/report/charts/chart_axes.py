"""What all charts share: colours, labels, legends, and the way back from a mark to its ring."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.typing import ColorType

from napari_shapemaps.colours import SEGMENT_COLOURS
from napari_shapemaps.wording import capitalised

ACCENT, MATCH_COLOUR, MISMATCH_COLOUR = SEGMENT_COLOURS[0], SEGMENT_COLOURS[1], SEGMENT_COLOURS[5]
LONGEST_NAME = 32

_RING = "_ring "  # a legend skips labels that start with an underscore


def ink(ax: Axes) -> ColorType:
    """The colour of text, which whoever made the axes has given their labels."""
    return ax.xaxis.label.get_color()


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set(xlabel=x, ylabel=y)
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1))
    ax.spines[["top", "right"]].set_visible(False)


def label_examples(ax: Axes, noun: str, names: Sequence[str], title: str) -> None:
    """For curves whose x is the example's index from 0, as on the phase slider."""
    by_index = dict(enumerate(names))
    label_axes(ax, capitalised(noun), "")
    ax.locator_params("x", nbins=6)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda index, _: by_index.get(round(index), "")))
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.set_title(title, size="medium", color=ink(ax), parse_math=False)


def name_ticks(ax: Axes, axis: str, places: Any, names: Sequence[str]) -> None:
    """The names of rings or segments along "x" or "y", in a size at which they all fit."""
    style = {"rotation": 90} if axis == "x" else {}
    size = float(np.clip(190 / max(len(names), 1), 4, 8.5))
    getattr(ax, f"{axis}axis").set_ticks(places, names, size=size, parse_math=False, **style)
    ax.tick_params(axis, length=0)  # type: ignore[arg-type]


def add_legend(ax: Axes, handles: list, names: Sequence[str], **style: Any) -> None:
    legend = ax.legend(handles, names, **{"labelcolor": ink(ax), "handletextpad": 0.3, **style})
    for text in legend.get_texts():
        text.set_parse_math(False)


def drawable_names(names: Mapping[int, str], noun: str) -> dict[int, str]:
    """Make the user's names for rings or segments fit for a chart.

    Parameters
    ----------
    names
        By number.
    noun
        With its number, it stands in for a name that has letters which the font lacks.

    Returns
    -------
    dict
        By number, cut to `LONGEST_NAME`.
    """
    font = get_font(findfont(FontProperties()))

    def drawable(number: int, name: str) -> str:
        if not all(font.get_char_index(ord(letter)) for letter in name):
            return f"{noun} {number}"
        return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"

    return {number: drawable(number, name) for number, name in names.items()}


def of_ring(ring: int) -> dict[str, Any]:
    """The properties that let a mark be picked, and `ring_of` tell its ring."""
    return {"label": f"{_RING}{ring}", "picker": 5}


def ring_of(artist: Artist) -> int | None:
    """Tell which ring a picked mark stands for.

    Parameters
    ----------
    artist
        From a pick event on one of these charts.

    Returns
    -------
    int or None
        The ring's number, if it stands for one.
    """
    label = str(artist.get_label())
    return int(label.removeprefix(_RING)) if label.startswith(_RING) else None
