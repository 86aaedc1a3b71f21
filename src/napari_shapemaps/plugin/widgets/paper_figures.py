"""The main view as a picture or a cine for a paper."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
from qtpy.QtGui import QColor, QImage, QPainter
from superqt.utils import ensure_main_thread

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import Cancelled
from napari_shapemaps.plugin.session import Session
from napari_shapemaps.plugin.widgets.canvas_cover import CanvasCover
from napari_shapemaps.plugin.widgets.canvas_marks import CanvasPen
from napari_shapemaps.progress import Progress

PICTURE_PIXELS, CINE_PIXELS = 3000, 1280
"""Along the longer side. The picture fills a page at 300 dpi."""
DPI = 300
BACKGROUNDS = ("white", "black")
SHORTEST_CINE = 4.0
"""Seconds. A heartbeat is repeated to fill them, since slide programs do not loop by themselves."""
PATIENCE_MS = 60_000


def write_cine(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """Write RGB pictures of one size as H.264, which browsers and slide programs play."""
    with (
        atomic_path(path) as draft,
        imageio.get_writer(draft, fps=fps, quality=9, macro_block_size=2) as movie,
    ):
        for frame in frames:
            height, width = (size - size % 2 for size in frame.shape[:2])
            movie.append_data(frame[:height, :width, :3])


def export_picture(session: Session, path: Path, background: str) -> None:
    picture = view_picture(session, PICTURE_PIXELS, background)

    def write(_: Progress) -> str:
        with atomic_path(path) as draft:
            imageio.imwrite(draft, picture, dpi=(DPI, DPI))
        return f"Wrote {path.name}, {picture.shape[1]} × {picture.shape[0]} pixels."

    session.jobs.start("Writing the picture", write, session.say, keep=True)


def export_cine(session: Session, path: Path, background: str) -> None:
    """The worker encodes, and asks the window for one picture at a time."""
    count, rate, shown = session.navigator.example_count, session.cine_rate, session.example
    repeats = int(np.ceil(SHORTEST_CINE * rate / count)) if session.study.scan else 1
    case = session.document.case

    @ensure_main_thread(await_return=True, timeout=PATIENCE_MS)
    def picture_of(example: int) -> np.ndarray | None:
        if session.document.case is not case:
            return None
        session.go_to(example)
        return view_picture(session, CINE_PIXELS, background)

    def frames(progress: Progress) -> Iterator[np.ndarray]:
        beat = []
        for example in range(count):
            progress(example / count, "Recording")
            if (picture := picture_of(example)) is None:
                raise Cancelled("Cancelled.")
            beat += [picture] * (repeats > 1)
            yield picture
        yield from beat * (repeats - 1)

    def written(_: None) -> None:
        session.go_to(shown)
        session.say(f"Wrote {path.name}, at {session.cine_pace}.")

    session.jobs.start("Recording", lambda report: write_cine(path, frames(report), rate), written)


def view_picture(session: Session, longer_side: int, background: str) -> np.ndarray:
    """(row, column, RGB): the canvas with its legend, and without the case's name or selection."""
    viewer = session.viewer
    height, width = viewer.canvas.size
    cover = CanvasCover.of(session)
    ratio = 1.0 if cover is None else cover.devicePixelRatioF()
    with _on_paper(session, background):
        pixels = viewer.screenshot(scale=longer_side / max(height, width) / ratio, flash=False)
    pixels = np.ascontiguousarray(pixels)
    pixels[..., 3] = 255
    rows, columns = pixels.shape[:2]
    image = QImage(pixels.data, columns, rows, QImage.Format.Format_RGBA8888).copy()
    if cover is not None:
        painter = QPainter(image)
        painter.scale(columns / width, rows / height)
        pen = CanvasPen(painter, (width, height), QColor(background))
        cover.paint_figure(pen, session.example_name_for_export)
        painter.end()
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
