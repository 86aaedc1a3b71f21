"""One view of the images that examples were marked on: files, arrays or CT phases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_shapemaps.errors import FileError, InputError
from napari_shapemaps.landmarks import ExampleImage, LandmarkSequence
from napari_shapemaps.volumes import VolumeSequence

Images = VolumeSequence | Sequence[np.ndarray] | np.ndarray | None
"""A scan, one array for each example, or None for the files that the landmarks name."""

_LUMA = np.array([[0.299], [0.587], [0.114]], dtype=np.float32)
"""The shares of red, green and blue in grey (ITU-R BT.601)."""


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: np.ndarray
    """(z, y, x, channel), with 1 or 3 channels."""
    to_index: np.ndarray
    """(d + 1, d): from a landmark [x y (z) 1] to its pixel index x, y[, z]."""

    @property
    def spacing(self) -> np.ndarray:
        """The length of a pixel along each axis, in the landmarks' units."""
        return np.linalg.norm(np.linalg.inv(self.to_index[:-1]), axis=1)

    def indices(self, points: np.ndarray) -> np.ndarray:
        return points @ self.to_index[:-1] + self.to_index[-1]


def pictured_examples(landmarks: LandmarkSequence, images: Images) -> np.ndarray:
    """Find the examples that have an image.

    Parameters
    ----------
    landmarks
        The examples.
    images
        As for `fit_appearance_model`.

    Returns
    -------
    numpy.ndarray
        Their indices. It is an error if there are none.
    """
    if images is None:
        rows = np.flatnonzero([image is not None for image in landmarks.images])
        if len(rows) == 0:
            raise InputError(
                "These landmarks have no images. Open a scan or the pictures they were marked on."
            )
        return rows
    count = images.n_phases if isinstance(images, VolumeSequence) else len(images)
    if count != landmarks.n_examples:
        raise InputError(f"There are {count} images for {landmarks.n_examples} examples.")
    return np.arange(count)


def load_picture(landmarks: LandmarkSequence, images: Images, example: int) -> Picture:
    dims = landmarks.n_dims
    if isinstance(images, VolumeSequence):
        if (images.voxels.shape[1] == 1) != (dims == 2):
            raise InputError(f"The landmarks are {dims}D, but the scan has {images.summary}.")
        corners = images.to_index(np.eye(dims + 1, dims))[:, :dims]
        corners[:-1] -= corners[-1]
        return Picture(images.volume(example)[..., None], corners)
    if images is not None:
        return Picture(as_volume(np.asarray(images[example]), dims), np.eye(dims + 1, dims))
    image = landmarks.images[example] if landmarks.images else None
    if image is None or dims != 2:
        raise InputError(f"Example {landmarks.example_names[example]} has no {dims}D image.")
    return Picture(as_volume(_read(image), 2), image.to_pixels[:2].T)


def as_volume(array: np.ndarray, dims: int) -> np.ndarray:
    """A grey or colour image as (z, y, x, channel), without its opacity."""
    if array.ndim == dims:
        array = array[..., None]
    if array.ndim != dims + 1 or not 1 <= array.shape[-1] <= 4 or array.size == 0:
        axes = "y, x" if dims == 2 else "z, y, x"
        raise InputError(f"An image must have the shape ({axes}[, colour]), not {array.shape}.")
    array = array[..., : 1 if array.shape[-1] < 3 else 3]
    return array[None] if dims == 2 else array


def with_channels(values: np.ndarray, channels: int) -> np.ndarray:
    """Values (pixel, channel) as grey or as colour."""
    if values.shape[-1] == channels:
        return values
    return values @ _LUMA if channels == 1 else np.repeat(values, 3, axis=-1)


def _read(image: ExampleImage) -> np.ndarray:
    import imageio.v3 as iio

    try:
        return iio.imread(image.path, index=0)
    except FileNotFoundError as error:
        raise FileError(image.path, "is not there. Put it beside its landmarks.") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise FileError(image.path, "cannot be read as a picture.") from error
