"""Charts of the segments: the evidence for them, and how they move."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm, to_rgba
from matplotlib.ticker import EngFormatter

from napari_shapemaps.colours import segment_colour, segment_rgba
from napari_shapemaps.measures import Agreement
from napari_shapemaps.report.charts.chart_axes import (
    ACCENT,
    MATCH_COLOUR,
    MISMATCH_COLOUR,
    ink,
    label_axes,
    label_examples,
)
from napari_shapemaps.report.result_tables import example_labels, example_noun
from napari_shapemaps.study import Study, required

MOST_NUMBERED_CELLS = 14
"""A larger confusion matrix has no room for its counts."""


def draw_markov_matrix(ax: Axes, study: Study) -> None:
    """P ordered by segment, as in the paper's figure 3b.

    Parameters
    ----------
    ax
        Gets the segments' colours along two edges.
    study
        With segments.
    """
    shape_map = required(study.shape_map, "shape map")
    labels = study.labels
    order = np.lexsort((-shape_map.density, labels, labels == 0))
    matrix, size = shape_map.markov_matrix(order), len(order)
    norm = PowerNorm(0.5, 0, np.quantile(matrix[matrix > 0], 0.98))
    ax.imshow(matrix, "magma", norm, extent=(0, size, size, 0))
    strip, near, far = segment_rgba(labels[order]), -0.015 * size, -0.055 * size
    ax.imshow(strip[None], extent=(0, size, near, far), interpolation="nearest")
    ax.imshow(strip[:, None], extent=(far, near, size, 0), interpolation="nearest")
    ax.set(xlim=(far, size), ylim=(size, far), xticks=[], yticks=[], frame_on=False)
    ax.set_xlabel("Landmarks, by segment")


def draw_eigenvalues(ax: Axes, study: Study) -> None:
    """A bar for each dimension of the shape map.

    Parameters
    ----------
    ax
        Where to draw.
    study
        With a shape map.
    """
    values = required(study.shape_map, "shape map").eigenvalues
    ax.bar(np.arange(len(values)) + 1, values, 0.7, color=ink(ax), alpha=0.6)
    ax.set_xlim(0.4, len(values) + 0.6)
    label_axes(ax, "Map dimension", "Eigenvalue")


def draw_description_lengths(ax: Axes, study: Study) -> None:
    """Bits against the number of segments. A dot marks the number used.

    Parameters
    ----------
    ax
        Its x is that number.
    study
        With segments.
    """
    segmentation = required(study.segmentation, "segments")
    counts, bits = segmentation.counts, segmentation.description_lengths
    if len(counts):
        extra = bits - bits.min()
        ax.plot(counts, extra, ".-", color=ink(ax), linewidth=1)
        used = counts == segmentation.n_segments
        ax.plot(counts[used], extra[used], "o", color=ACCENT, markersize=8)
        # Too few segments cost thousands of times more than too many, which would hide the dip.
        linear = 10 ** max(1, np.floor(np.log10(extra.max() + 1)) - 2)
        ax.set_yscale("symlog", linthresh=linear, linscale=0.7)
        ax.set_ylim(-0.3 * linear, 2 * max(extra.max(), linear))
        ax.yaxis.set_major_formatter(EngFormatter(sep=""))
        ax.minorticks_off()
    label_axes(ax, "Number of segments", "Bits above the shortest")


def draw_confusion(ax: Axes, agreement: Agreement) -> None:
    """Landmarks by reference label and segment: blue where they agree, red where they do not.

    Parameters
    ----------
    ax
        Where to draw.
    agreement
        From `compare_labels`.
    """
    table = agreement.confusion
    counts = table.to_numpy()
    agree = np.array([table.columns == agreement.matches.get(label, -1) for label in table.index])
    cells = np.where(agree[..., None], to_rgba(MATCH_COLOUR), to_rgba(MISMATCH_COLOUR))
    cells[table.index == 0] = to_rgba(segment_colour(0))
    cells[..., 3] = np.where(counts, 0.2 + 0.5 * counts / counts.sum(1, keepdims=True), 0)
    ax.imshow(cells, aspect="auto", interpolation="nearest")
    if max(counts.shape) <= MOST_NUMBERED_CELLS:
        for row, column in np.argwhere(counts):
            text = str(counts[row, column])
            ax.text(column, row, text, color=ink(ax), size="x-small", ha="center", va="center")
    for axis, numbers in ((ax.xaxis, table.columns), (ax.yaxis, table.index)):
        shown = range(0, len(numbers), len(numbers) // (MOST_NUMBERED_CELLS + 1) + 1)
        axis.set_ticks(shown, [str(numbers[index] or "–") for index in shown])
    ax.tick_params(length=0)
    ax.set(xlabel="Segment", ylabel="Reference")


def draw_curves(ax: Axes, study: Study, curves: pd.DataFrame, title: str) -> None:
    """A line for each column of a table, over the examples.

    Parameters
    ----------
    ax
        Its x is the example's index from 0, as on the phase slider.
    study
        Names the examples.
    curves
        One of `Motion.curves`. A segment's line has its colour, a pair's alternates both, and any
        other is drawn in ink.
    title
        Above the chart.
    """
    marker = "." if len(curves) <= 30 else ""
    for key, values in curves.items():
        (line,) = ax.plot(values.to_numpy(), color=ink(ax), linewidth=1.4, marker=marker, ms=4)
        if isinstance(key, tuple):
            line.set(color=segment_colour(key[0]), gapcolor=segment_colour(key[1]), dashes=(3, 3))
        elif not isinstance(key, str):
            line.set_color(segment_colour(key))
    landmarks = study.need_landmarks()
    label_examples(ax, example_noun(landmarks), example_labels(landmarks), title)
