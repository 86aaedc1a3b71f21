"""Pictures of the landmarks, coloured by segment."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from napari_shapemaps.colours import SEGMENT_COLOURS, segment_colour, segment_rgba
from napari_shapemaps.measures import mean_of_known
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.report.charts import draw_mesh, drawable_names
from napari_shapemaps.report.panels import LIGHT_INK, WIDTH, Panels, Show, rendered
from napari_shapemaps.report.projections import Projection
from napari_shapemaps.report.result_tables import example_labels, example_noun
from napari_shapemaps.study import Study, required
from napari_shapemaps.wording import capitalised

MOST_IN_LEGEND = 21
MOST_IN_MOVIE = 1500
"""Landmarks. More would only hide one another."""


def segments_figure(study: Study, views: list[Projection]) -> Figure:
    """The segments in the most complete example, or the specimens as a cloud about their mean."""
    if study.need_landmarks().is_mesh:
        return _mesh_figure(study, views, segment_rgba(study.labels))
    panels = _panels(study, study.labels)
    if study.need_landmarks().ordering != "specimens" or views[0].backdrops is not None:
        return panels.figure(views, [int(np.isnan(views[0].points[..., 0]).sum(1).argmin())])[0]
    views = [replace(v, points=np.insert(v.points, 0, mean_of_known(v.points), 0)) for v in views]
    frames = range(len(views[0].points))
    figure, _ = panels.figure(views, frames)
    colours = np.tile(segment_rgba(study.labels), (len(frames), 1))
    for ax, view in zip(figure.axes, views, strict=True):
        x, y = view.points.reshape(-1, 3).T[:2]
        ax.scatter(x, y, 5, colours, alpha=0.4, linewidths=0, zorder=0.5, plotnonfinite=True)
    return figure


def density_figure(study: Study, views: list[Projection]) -> Figure:
    """The shape map's density on a mesh."""
    density = required(study.shape_map, "shape map").density
    return _mesh_figure(study, views, colormaps["viridis"](density))


def with_legend(study: Study, picture: Image.Image) -> Image.Image:
    """The picture above the names of its segments, so that it stands on its own."""
    names = drawable_names(study.segment_names, "Segment") | (
        {0: "Outliers"} if 0 in study.labels else {}
    )
    entries = [
        Line2D([], [], ls="", marker="o", color=segment_colour(number), label=name)
        for number, name in [*names.items()][:MOST_IN_LEGEND]
    ]
    columns = 5 if max(len(name) for name in names.values()) < 16 else 3
    height = 0.3 + 0.22 * -(-len(entries) // columns)
    figure = Figure((WIDTH, height), picture.width / WIDTH, facecolor="black")
    style = {"frameon": False, "labelcolor": LIGHT_INK, "fontsize": 9}
    for text in figure.legend(handles=entries, loc="center", ncols=columns, **style).get_texts():
        text.set_parse_math(False)
    strip = rendered(figure)
    both = Image.new("RGB", (picture.width, picture.height + strip.height))
    both.paste(picture)
    both.paste(strip, (0, picture.height))
    return both


def segments_movie(study: Study, views: list[Projection], progress: Progress = silent) -> bytes:
    """A looping GIF of the examples in order, with the same share of each segment's landmarks."""
    landmarks = study.need_landmarks()
    if landmarks.is_mesh:
        panels = _mesh_panels(study, segment_rgba(study.labels))
    else:
        shown = np.argsort(study.labels, kind="stable")[:: len(study.labels) // MOST_IN_MOVIE + 1]
        views = [replace(view, points=view.points[:, shown]) for view in views]
        panels = _panels(study, study.labels[shown])
    noun, names = capitalised(example_noun(landmarks)), example_labels(landmarks)
    captions = [f"{noun} {names[example]}" for example in views[0].examples]
    return panels.movie(views, captions, SEGMENT_COLOURS, progress)


def _mesh_figure(study: Study, views: list[Projection], colours: np.ndarray) -> Figure:
    """On the mean shape, or in the first example if that lies over a scan."""
    if views[0].backdrops is None:
        views = [replace(view, points=mean_of_known(view.points)[None]) for view in views]
    return _mesh_panels(study, colours).figure(views, [0])[0]


def _mesh_panels(study: Study, colours: np.ndarray) -> Panels:
    landmarks = study.need_landmarks()

    def paint(ax: Axes, view: Projection, frame: int) -> Show:
        draw = partial(draw_mesh, ax, faces=np.asarray(landmarks.faces), colours=colours)
        drawn = [draw(view.points[frame])]

        def show(frame: int) -> None:
            drawn.pop().remove()
            drawn.append(draw(view.points[frame]))

        return show

    return Panels(paint, landmarks.units, study.synthetic)


def _panels(study: Study, labels: np.ndarray) -> Panels:
    return Panels(partial(_paint, labels=labels), study.need_landmarks().units, study.synthetic)


def _paint(ax: Axes, view: Projection, frame: int, labels: np.ndarray) -> Show:
    nearest_last = np.argsort(mean_of_known(view.points[..., 2]))
    points, colours = view.points[:, nearest_last, :2], segment_rgba(labels[nearest_last])
    area = float(np.clip(330 / np.sqrt(len(labels)), 2, 40))
    x, y = points[frame].T
    dots = ax.scatter(x, y, area, colours, lw=area / 50, edgecolors="black", plotnonfinite=True)
    return lambda frame: dots.set_offsets(points[frame])
