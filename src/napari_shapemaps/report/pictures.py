"""Pictures of a study, light on black as scans are read: landmarks, the map, and a movie."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from PIL import Image

from napari_shapemaps.colours import SEGMENT_COLOURS, segment_colour, segment_rgba
from napari_shapemaps.measures import amplitude, mean_of_known
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.report.tables import example_labels, example_noun
from napari_shapemaps.report.views import MARGIN, View
from napari_shapemaps.study import Study, required

INK, PANEL = "#c9ced6", "#141414"
WIDTH, TALLEST, BORDER = 10.0, 4.6, 0.35
"""Of the row of views, in inches."""
DPI, MOVIE_DPI = 170, 100
MOST_IN_LEGEND = 21
MOST_IN_MOVIE = 1500
"""Landmarks. More would only hide one another."""


def draw_landmarks(
    ax: Axes, view: View, labels: np.ndarray, frames: Sequence[int]
) -> Callable[[int], None]:
    """Draw the first of `frames`, with room for all. Returns a function that shows another."""
    image = None
    if view.backdrops is not None:
        low, high = np.nanquantile(view.backdrops[frames[0]].astype(float), [0.03, 0.999])
        image = ax.imshow(view.backdrops[frames[0]], "gray", vmin=low, vmax=high, origin="lower")
        image.set(extent=view.extent, interpolation="bilinear", interpolation_stage="data")
    nearest_last = np.argsort(mean_of_known(view.points[..., 2]))
    dots = _scatter(ax, view.points[frames[0], nearest_last], labels[nearest_last])
    left, right, bottom, top = _limits(view, frames)
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    if image is None:
        ax.fill_between([left, right], bottom, top, color=PANEL, zorder=0)

    def show(frame: int) -> None:
        dots.set_offsets(view.points[frame, nearest_last, :2])
        if image is not None and view.backdrops is not None:
            image.set_data(view.backdrops[frame])

    return show


def draw_shape_map(ax: Axes, study: Study) -> None:
    """A linear view of the map that spreads the segments out, with their numbers."""
    coords, inliers = required(study.shape_map, "shape map").coords, study.labels > 0
    points = np.pad(coords, [(0, 0), (0, 1)])[:, :2]
    if min(len(study.segment_names) - 1, coords.shape[1]) >= 2:
        # Each clear segment has a dimension of its own, so in any two most of them would coincide.
        places = np.unique(study.labels[inliers], return_inverse=True)[1]
        angles = 2 * np.pi * places / len(study.segment_names)
        centred = coords - coords[inliers].mean(0)
        circle = np.column_stack([np.sin(angles), np.cos(angles)])
        points = centred @ np.linalg.lstsq(centred[inliers], circle)[0]
    _scatter(ax, points, study.labels).set_linewidth(0)
    for number in [*study.segment_names][:MOST_IN_LEGEND]:
        x, y = np.median(points[study.labels == number], 0)
        badge = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": segment_colour(number)}
        label = ax.annotate(str(number), (x, y), (7, 7), textcoords="offset points")
        label.set(color="black", size=7, bbox=badge)
    ax.margins(0.14)
    ax.set_axis_off()


def views_picture(study: Study, views: list[View]) -> Image.Image:
    """The segments in the most complete example, or the specimens as a cloud about their mean."""
    if study.need_landmarks().ordering != "specimens" or views[0].backdrops is not None:
        return _rendered(_views_figure(study, views, study.labels, [_most_complete(views)], DPI)[0])
    views = [replace(v, points=np.insert(v.points, 0, mean_of_known(v.points), 0)) for v in views]
    frames = range(len(views[0].points))
    figure, _ = _views_figure(study, views, study.labels, frames, DPI)
    colours = np.tile(segment_rgba(study.labels), (len(frames), 1))
    for ax, view in zip(figure.axes, views, strict=True):
        x, y = view.points.reshape(-1, 3).T[:2]
        ax.scatter(x, y, 5, colours, alpha=0.4, linewidths=0, zorder=0.5, plotnonfinite=True)
    return _rendered(figure)


def with_legend(study: Study, picture: Image.Image) -> Image.Image:
    """The picture above the names and sizes of its segments, so that it stands on its own."""
    names = study.segment_names | ({0: "Outliers"} if 0 in study.labels else {})
    entries = [
        Line2D([], [], ls="", marker="o", color=segment_colour(number), label=label)
        for number, name in [*names.items()][:MOST_IN_LEGEND]
        for label in [f"{_drawable(name, number)} ({np.count_nonzero(study.labels == number)})"]
    ]
    columns = 5 if max(len(name) for name in names.values()) < 16 else 3
    height = 0.3 + 0.22 * -(-len(entries) // columns)
    figure = Figure((WIDTH, height), picture.width / WIDTH, facecolor="black")
    legend = figure.legend(
        handles=entries, loc="center", ncols=columns, frameon=False, labelcolor=INK, fontsize=9
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    strip = _rendered(figure)
    both = Image.new("RGB", (picture.width, picture.height + strip.height))
    both.paste(picture)
    both.paste(strip, (0, picture.height))
    return both


def cycle_movie(study: Study, views: list[View], progress: Progress = silent) -> bytes:
    """A looping GIF of the examples in order. Without a scan, slight motion is magnified."""
    landmarks, factor = study.need_landmarks(), _magnification(views)
    if factor > 1:
        views = [replace(view, points=_magnified(view.points, factor)) for view in views]
    shown = _thinned(study.labels)
    views = [replace(view, points=view.points[:, shown]) for view in views]
    frames = range(len(views[0].examples))
    figure, updates = _views_figure(study, views, study.labels[shown], frames, MOVIE_DPI)
    caption = figure.text(0.985, 0.03, "", color=INK, size=9, ha="right")
    noun, names, palette = example_noun(landmarks), example_labels(landmarks), _palette()
    note = f", motion magnified {factor} times" if factor > 1 else ""
    pictures = []
    for frame, example in zip(frames, views[0].examples, strict=True):
        progress(frame / len(frames), "Making the movie")
        for show in updates:
            show(frame)
        caption.set_text(f"{noun.capitalize()} {names[example]}{note}")
        pictures.append(_rendered(figure).quantize(palette=palette, dither=Image.Dither.NONE))
    milliseconds = int(np.clip(1000 / len(frames), 70, 400))
    first, *others = pictures
    options = {"duration": milliseconds, "loop": 0, "optimize": False}
    return encoded(first, "gif", save_all=True, append_images=others, **options)


def encoded(picture: Image.Image, kind: str, **options: object) -> bytes:
    buffer = BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


def _views_figure(
    study: Study, views: list[View], labels: np.ndarray, frames: Sequence[int], dpi: int
) -> tuple[Figure, list[Callable[[int], None]]]:
    """The views side by side at one scale."""
    sizes = np.array([np.diff(_limits(view, frames))[::2] for view in views])
    scale = min(
        (WIDTH - BORDER * (len(views) + 1)) / sizes[:, 0].sum(), TALLEST / sizes[:, 1].max()
    )
    sizes *= scale
    height = sizes[:, 1].max() + 2.4 * BORDER
    figure = Figure((WIDTH, height), dpi, facecolor="black")
    gap = (WIDTH - sizes[:, 0].sum()) / (len(views) + 1)
    updates, left = [], gap
    for view, (wide, tall) in zip(views, sizes, strict=True):
        box = left / WIDTH, (1 - tall / height) / 2, wide / WIDTH, tall / height
        updates.append(draw_landmarks(figure.add_axes(box), view, labels, frames))
        middle = (left + wide / 2) / WIDTH
        figure.text(middle, 1 - 0.8 * BORDER / height, view.title, color=INK, size=9, ha="center")
        left += wide + gap
    _draw_scale_bar(figure, scale, study.need_landmarks().units)
    if study.synthetic:
        figure.text(0.5, 0.03, "Synthetic data", color=INK, size=9, ha="center")
    return figure, updates


def _draw_scale_bar(figure: Figure, inches_per_unit: float, units: str) -> None:
    length = _rounded_down(1 / inches_per_unit)
    end = 0.015 + length * inches_per_unit / WIDTH
    level = 0.03 + 0.04 / figure.get_figheight()
    figure.add_artist(Line2D([0.015, end], [level] * 2, color=INK, solid_capstyle="butt"))
    figure.text(end + 0.008, 0.03, f"{length:g} {units}", color=INK, size=9, parse_math=False)


def _scatter(ax: Axes, points: np.ndarray, labels: np.ndarray) -> PathCollection:
    area = float(np.clip(330 / np.sqrt(len(labels)), 2, 40))
    x, y = points[:, :2].T
    return ax.scatter(
        x,
        y,
        area,
        segment_rgba(labels),
        linewidths=area / 50,
        edgecolors="black",
        plotnonfinite=True,
    )


def _limits(view: View, frames: Sequence[int]) -> tuple[float, float, float, float]:
    if view.extent is not None:
        return view.extent
    points = view.points[list(frames)]
    low, high = np.nanmin(points, (0, 1)), np.nanmax(points, (0, 1))
    margin = MARGIN / 2 * (high - low).max() or 1
    return low[0] - margin, high[0] + margin, low[1] - margin, high[1] + margin


def _most_complete(views: list[View]) -> int:
    return int(np.isnan(views[0].points[..., 0]).sum(1).argmin())


def _thinned(labels: np.ndarray) -> np.ndarray:
    """The indices of the same share of each segment's landmarks."""
    return np.argsort(labels, kind="stable")[:: len(labels) // MOST_IN_MOVIE + 1]


def _magnification(views: list[View]) -> int:
    """A round factor that makes the landmarks travel about a twentieth of the picture."""
    points = views[0].points
    travel = np.nanquantile(np.nan_to_num(amplitude(points)), 0.9)
    if views[0].backdrops is not None or not travel:
        return 1
    size = (np.nanmax(points, (0, 1)) - np.nanmin(points, (0, 1))).max()
    return int(np.clip(_rounded_down(size / 20 / travel), 1, 20))


def _magnified(points: np.ndarray, factor: int) -> np.ndarray:
    return points + (factor - 1) * (points - mean_of_known(points))


def _rounded_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10 ** np.floor(np.log10(value))
    return float(power * max(step for step in (1, 2, 5) if step == 1 or step * power <= value))


def _drawable(name: str, number: int) -> str:
    """A segment's name cut to fit, or its number if the font lacks some of its letters."""
    font = get_font(findfont(FontProperties()))
    if not all(font.get_char_index(ord(letter)) for letter in name):
        return f"Segment {number}"
    return name if len(name) <= 32 else f"{name[:31]}…"


def _palette() -> Image.Image:
    """Greys and shades of the segments' colours: one palette for all frames, so none flickers."""
    greys = np.linspace(0, 1, 128)[:, None] * np.ones(3)
    colours = segment_rgba(np.arange(len(SEGMENT_COLOURS)) + 1)[:, :3]
    table = np.concatenate([greys, *(colours * shade for shade in np.linspace(0.25, 1, 6))])
    palette = Image.new("P", (1, 1))
    palette.putpalette((255 * table).round().astype(np.uint8).tobytes())
    return palette


def _rendered(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
