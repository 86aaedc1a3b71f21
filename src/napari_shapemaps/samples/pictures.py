"""Synthetic pictures of leaves with landmarks, for shape and appearance models."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
from scipy import ndimage

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.landmarks import ExampleImage, LandmarkSequence

STATIONS = np.sin(np.linspace(0, np.pi / 2, 13)[1:-1]) ** 2
"""Where the landmarks lie on each edge, from the base (0) to the tip (1)."""
_GREEN, _YELLOW, _VEIN = np.array([[46, 112, 50], [190, 170, 52], [214, 226, 150]])
_SLATE = np.array([48, 50, 62])


@dataclass(frozen=True, eq=False)
class Leaves:
    images: np.ndarray
    """(leaf, y, x, RGB) bytes."""
    landmarks: LandmarkSequence
    """Once around each leaf, in pixels."""
    table: pd.DataFrame
    """For each leaf: `habitat` sets its width, `age` its colour and `tray` nothing."""

    def saved(self, folder: str | PathLike[str]) -> LandmarkSequence:
        """Write the pictures into a folder. Returns the landmarks, which now name those files."""
        paths = [Path(folder, f"{name}.png") for name in self.landmarks.example_names]
        for path, image in zip(paths, self.images, strict=True):
            with atomic_path(path) as scratch:
                iio.imwrite(scratch, image)
        return replace(self.landmarks, images=[ExampleImage(path, np.eye(3)) for path in paths])


@dataclass(frozen=True)
class _Blade:
    """Maps a place along (0 to 1) and across (-1 to 1) the leaf to x + iy in the picture."""

    width: float
    taper: float
    bend: float
    centre: complex
    axis: complex

    def half_width(self, along: np.ndarray) -> np.ndarray:
        return self.width * np.sin(np.pi * along.clip(1e-6, 1 - 1e-6) ** self.taper) ** 0.9

    def point(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        side = across * self.half_width(along) + self.bend * (along - 0.5) ** 2
        return self.centre + self.axis * (along - 0.5 + 1j * side)

    def place(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        local = (points - self.centre) / self.axis
        along = local.real + 0.5
        return along, (local.imag - self.bend * local.real**2) / self.half_width(along)


def leaf_pictures(seed: int = 0, count: int = 30, size: int = 256) -> Leaves:
    """Leaves that differ in width, taper, bend, colour, pose and lighting.

    Parameters
    ----------
    seed
        Decides the leaves.
    count, size
        How many pictures there are, and the pixels along each side of one.

    Returns
    -------
    Leaves
        The pictures, their landmarks, and a table of what made each leaf differ.
    """
    rng = np.random.default_rng(seed)
    shaded, ages = np.arange(count) % 2, rng.integers(20, 180, count)
    along = np.concatenate([[0], STATIONS, [1], STATIONS[::-1]])
    across = np.concatenate([[0], np.ones_like(STATIONS), [0], -np.ones_like(STATIONS)])
    images, outlines = [], []
    for in_shade, age in zip(shaded, ages, strict=True):
        blade = _Blade(
            width=rng.normal(0.22 + 0.06 * in_shade, 0.022),
            taper=rng.normal(0.8, 0.07),
            bend=rng.normal(0, 0.16),
            centre=size * complex(*rng.normal(0.5, 0.02, 2)),
            axis=size * rng.uniform(0.66, 0.82) * np.exp(1j * rng.normal(-np.pi / 2, 0.25)),
        )
        images.append(_painted(blade, age / 200, size, rng))
        outlines.append(blade.point(along, across))
    coords = np.stack([np.real(outlines), np.imag(outlines)], axis=-1)
    names = [f"leaf_{number:02}" for number in range(1, count + 1)]
    landmarks = LandmarkSequence(
        coords + rng.normal(0, size / 800, coords.shape),
        units="px",
        example_names=names,
        ordering="specimens",
        notes=["These leaves are synthetic."],
    )
    table = {
        "leaf": names,
        "habitat": np.array(["sun", "shade"])[shaded],
        "age": ages,
        "tray": np.resize(list("ABC"), count),
    }
    return Leaves(np.array(images), landmarks, pd.DataFrame(table))


def _painted(blade: _Blade, autumn: float, size: int, rng: np.random.Generator) -> np.ndarray:
    rows, columns = np.indices((size, size))
    along, across = blade.place(columns + 1j * rows)
    off_midrib = np.abs(across) * blade.half_width(along)
    cover = ((blade.half_width(along) - off_midrib) * abs(blade.axis) + 1.5).clip(0, 1)
    cover *= (along > 0) & (along < 1)
    edge = np.abs(across).clip(0, 1)
    ribs = np.cos(np.pi * 7 * (along - 0.16 * edge)) ** 40 * (1 - 0.7 * edge)
    veins = np.maximum(0.6 * ribs, np.exp(-((off_midrib / 0.007) ** 2)))[..., None]
    mottle = ndimage.gaussian_filter(rng.normal(size=(size, size)), 3)
    yellowed = (autumn * (0.45 + 0.7 * edge**2) + 0.3 * mottle).clip(0, 1)[..., None]
    leaf = _GREEN + yellowed * (_YELLOW - _GREEN)
    leaf += rng.uniform(0.35, 0.9) * veins * (_VEIN - leaf)
    picture = (_SLATE + cover[..., None] * (leaf - _SLATE)) * rng.uniform(0.85, 1.08)
    return (picture + rng.normal(0, 1.5, picture.shape)).clip(0, 255).round().astype(np.uint8)
