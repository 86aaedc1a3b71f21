"""The pictures that landmarks were marked on, as one lazy stack."""

from collections.abc import Sequence
from functools import lru_cache

import dask
import dask.array as da
import imageio.v3 as iio
import numpy as np
from skimage.color import gray2rgb
from skimage.util import img_as_ubyte

from napari_shapemaps.errors import FileError
from napari_shapemaps.io import picture_size
from napari_shapemaps.landmarks import ExampleImage


def picture_stack(images: Sequence[ExampleImage | None]) -> da.Array:
    """(example, row, column, RGB), padded with black to the largest picture."""
    shape = (*stack_size(images), 3)
    return da.stack(
        [da.from_delayed(dask.delayed(_padded)(image, shape), shape, np.uint8) for image in images]
    )


def stack_size(images: Sequence[ExampleImage | None]) -> list[int]:
    """Rows and columns that hold each of the pictures."""
    return np.max([_size(image) for image in images if image], axis=0).tolist()


@lru_cache(maxsize=10_000)
def _size(image: ExampleImage) -> tuple[int, ...]:
    if (size := picture_size(image.path)) is None:
        raise FileError(image.path, "cannot be read as a picture.")
    return size[::-1]


def _padded(image: ExampleImage | None, shape: tuple[int, ...]) -> np.ndarray:
    padded = np.zeros(shape, np.uint8)
    if image is not None:
        pixels = img_as_ubyte(iio.imread(image.path, index=0))
        pixels = gray2rgb(pixels) if pixels.ndim == 2 else pixels[..., :3]
        padded[: pixels.shape[0], : pixels.shape[1]] = pixels
    return padded
