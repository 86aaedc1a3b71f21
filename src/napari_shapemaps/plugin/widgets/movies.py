"""Cines as MP4."""

from collections.abc import Iterable
from pathlib import Path

import imageio.v2 as imageio
import numpy as np

from napari_shapemaps.atomic import atomic_path


def write_cine(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """Write RGB pictures of one size as H.264, which browsers and slide programs play."""
    with (
        atomic_path(path) as draft,
        imageio.get_writer(draft, fps=fps, quality=9, macro_block_size=2) as movie,
    ):
        for frame in frames:
            height, width = (size - size % 2 for size in frame.shape[:2])
            movie.append_data(frame[:height, :width, :3])
