"""Pictures and cines for a paper."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
from qtpy.QtGui import QImage, QPainter
from qtpy.QtWidgets import QWidget
from superqt.utils import ensure_main_thread

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import Cancelled
from napari_shapemaps.plugin.session import Session, ask_where, main_window
from napari_shapemaps.plugin.widgets.canvas_painting import paint_canvas
from napari_shapemaps.plugin.widgets.sketch import Sketch
from napari_shapemaps.progress import Progress

PICTURE_PIXELS, CINE_PIXELS = 3000, 1280
"""Along the longer side. The picture fills a page at 300 dpi."""
DPI = 300
BACKGROUNDS = ("white", "black")
SHORTEST_CINE = 4.0
"""Seconds. A heartbeat is repeated to fill them, since slide programs do not loop by themselves."""
PATIENCE_MS = 60_000


def save_picture(session: Session, path: Path, draw: Callable[[], np.ndarray]) -> None:
    """Write the RGB picture that `draw` makes in the worker."""

    def write(_: Progress) -> str:
        picture = draw()
        with atomic_path(path) as draft:
            imageio.imwrite(draft, picture, dpi=(DPI, DPI))
        return f"Wrote {path.name}, {picture.shape[1]} × {picture.shape[0]} pixels."

    session.jobs.start("Writing the picture", write, session.say, keep=True)


def save_cine(
    session: Session, path: Path, draw: Callable[[int], np.ndarray], *, keep: bool = True
) -> None:
    """Write what `draw` makes of each example as H.264, which browsers and slide programs play."""
    count, rate, pace = session.navigator.example_count, session.cine_rate, session.cine_pace
    repeats = int(np.ceil(SHORTEST_CINE * rate / count)) if session.study.scan else 1

    def pictures(progress: Progress) -> Iterator[np.ndarray]:
        beat = []
        for example in range(count):
            progress(example / count, "Recording")
            yield (picture := draw(example))
            beat += [picture] * (repeats > 1)
        yield from beat * (repeats - 1)

    def write(progress: Progress) -> str:
        with (
            atomic_path(path) as draft,
            imageio.get_writer(draft, fps=rate, quality=9, macro_block_size=2) as movie,
        ):
            for picture in pictures(progress):
                height, width = (size - size % 2 for size in picture.shape[:2])
                movie.append_data(picture[:height, :width])
        return f"Wrote {path.name}, at {pace}."

    session.jobs.start("Recording", write, session.say, keep=keep)


def save_view_picture(session: Session, path: Path, background: str) -> None:
    picture = view_picture(session, PICTURE_PIXELS, background)
    save_picture(session, path, lambda: picture)


def save_view_cine(session: Session, path: Path, background: str) -> None:
    """The worker encodes, and asks the window for one picture at a time."""
    case, shown = session.document.case, session.example

    @ensure_main_thread(await_return=True, timeout=PATIENCE_MS)
    def picture_of(example: int) -> np.ndarray | None:
        if session.document.case is not case:
            return None
        session.go_to(example)
        picture = view_picture(session, CINE_PIXELS, background)
        if example == session.navigator.example_count - 1:
            session.go_to(shown)
        return picture

    def draw(example: int) -> np.ndarray:
        if (picture := picture_of(example)) is None:
            raise Cancelled("Cancelled.")
        return picture

    save_cine(session, path, draw, keep=False)


def ask_for_figure(parent: QWidget, name: str) -> Path | None:
    """Where to write a file like `name`, whose suffix says what kind."""
    suffix = Path(name).suffix
    return ask_where(parent, "Export the view", name, f"{suffix[1:].upper()} (*{suffix})")


def view_picture(session: Session, longer_side: int, background: str) -> np.ndarray:
    """(row, column, RGB): the canvas with its legend, and without the case's name or selection."""
    viewer = session.viewer
    height, width = viewer.canvas.size
    window = main_window(viewer)
    ratio = 1.0 if window is None else window.devicePixelRatioF()
    with _on_paper(session, background):
        pixels = viewer.screenshot(scale=longer_side / max(height, width) / ratio, flash=False)
    pixels = np.ascontiguousarray(pixels)
    pixels[..., 3] = 255
    rows, columns = pixels.shape[:2]
    image = QImage(pixels.data, columns, rows, QImage.Format.Format_RGBA8888).copy()
    image.setDevicePixelRatio(columns / width)
    with QPainter(image) as painter:
        sketch = Sketch(painter, width, height, on_white=background == "white")
        paint_canvas(sketch, session, [session.example_name_for_export])
    return as_array(image)


def as_array(image: QImage) -> np.ndarray:
    """(row, column, RGB)"""
    image = image.convertToFormat(QImage.Format.Format_RGBA8888)
    bits = image.constBits()
    if hasattr(bits, "setsize"):  # PyQt gives a bare pointer
        bits.setsize(image.sizeInBytes())
    return np.frombuffer(bits, np.uint8).reshape(image.height(), image.width(), 4)[..., :3].copy()


@contextmanager
def _on_paper(session: Session, background: str) -> Iterator[None]:
    canvas, chosen = session.viewer.canvas, session.viewer.layers.selection
    before, active = canvas.background_color_override, chosen.active
    canvas.background_color_override = background
    if is_highlighted := bool(getattr(active, "selected_data", ())):
        chosen.active = None
    try:
        yield
    finally:
        canvas.background_color_override = before
        if is_highlighted:
            chosen.active = active
