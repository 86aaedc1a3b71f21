"""The combined model of shape and texture (Cootes, Edwards and Taylor 2001), and eigen-images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.progress import Progress, map_in_threads, part, silent
from napari_shapemaps.shapes.example_images import (
    Images,
    Picture,
    load_picture,
    pictured_examples,
    with_channels,
)
from napari_shapemaps.shapes.mirrors import fit_either_hand
from napari_shapemaps.shapes.pca import Components, principal_components
from napari_shapemaps.shapes.shape_model import ShapeModel, Tangent, fit_shape_model
from napari_shapemaps.shapes.texture_frame import TextureFrame, TextureRegion, texture_frame
from napari_shapemaps.volumes import VolumeSequence

AppearancePart = Literal["combined", "shape", "texture"]

MAX_VALUES = 100_000_000
"""Examples times pixels times channels. The pixels grow until the textures fit."""
DEFAULT_PIXELS = {2: 100_000, 3: 500_000}
"""By dimension: the most in one texture, unless the user says otherwise."""
CT_MARGIN = 4
"""Voxels around 3D landmarks, which tend to lie on the structure rather than around it."""


@dataclass(frozen=True, eq=False)
class AppearanceFit:
    """One image as a model sees it. The images lie on the model's frame, in the mean shape."""

    scores: np.ndarray
    """On the combined modes."""
    original: np.ndarray
    reconstruction: np.ndarray
    shape_error: float
    """The root mean square distance of the rebuilt landmarks from the given ones."""

    @property
    def residual(self) -> np.ndarray:
        return self.original - self.reconstruction

    @property
    def error(self) -> float:
        """The root mean square of the residual, in the image's own values."""
        return float(np.sqrt(np.nanmean(self.residual**2, dtype=float)))


@dataclass(frozen=True, eq=False)
class AppearanceModel:
    """Shape, shape-free texture, and the modes in which the two vary together."""

    shape: ShapeModel
    frame: TextureFrame
    texture: Components
    """Of vectors (pixel × channel), in the images' values."""
    combined: Components
    """Of the shape scores times `shape_weight`, followed by the texture scores."""
    shape_weight: float
    """Gives shape and texture the same total variance; 0 for eigen-images."""
    examples: np.ndarray
    """Index of each modelled example among all that were given."""
    normalise: bool
    warp: bool
    notes: Sequence[str] = ()

    @property
    def channels(self) -> int:
        return len(self.texture.mean) // self.frame.n_pixels

    @property
    def variance_ratio(self) -> np.ndarray:
        return self.combined.variance_ratio

    @property
    def summary(self) -> str:
        kind = "combined modes" if self.warp else "eigen-images"
        return (
            f"{self.modes_for(0.95)} of {len(self.combined.axes)} {kind} explain 95% of the "
            f"variance of {len(self.examples):,} images of {self.frame.n_pixels:,} "
            f"{'grey' if self.channels == 1 else 'colour'} pixels"
        )

    def modes_for(self, share: float) -> int:
        """The fewest combined modes that explain this share (0 to 1) of the variance."""
        return self.combined.modes_for(share)

    def components(self, part: AppearancePart) -> Components:
        parts = {
            "combined": self.combined,
            "shape": self.shape.components,
            "texture": self.texture,
        }
        if part not in parts:
            raise InputError(f"The part must be one of {', '.join(parts)}, not {part!r}.")
        return parts[part]

    def reconstruct(self, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The shape and the texture vector that scores on the first combined modes stand for."""
        shape, texture = np.split(self.combined.reconstruct(scores), [len(self.shape.variances)])
        shape = shape / self.shape_weight if self.warp else 0 * shape
        return self.shape.reconstruct(shape), self.texture.reconstruct(texture)

    def synthesise(
        self, deviations: ArrayLike = (), part: AppearancePart = "combined"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the object at a place along the modes.

        Parameters
        ----------
        deviations
            Standard deviations along each of the first modes.
        part
            Whose modes: "combined", "shape" or "texture".

        Returns
        -------
        tuple of numpy.ndarray
            The image, which lies on `frame` and is NaN around the object, and its landmarks.
        """
        scores = self.components(part).scores_at(deviations)
        if part == "combined":
            shape, texture = self.reconstruct(scores)
        else:
            shape = self.shape.reconstruct(scores if part == "shape" else [])
            texture = self.texture.reconstruct(scores if part == "texture" else [])
        return self.frame.draw(texture, shape), shape

    def project(
        self,
        landmarks: LandmarkSequence,
        images: Images = None,
        example: int = 0,
        modes: int | None = None,
    ) -> AppearanceFit:
        """Describe one annotated image by the combined modes.

        Parameters
        ----------
        landmarks, images
            As for `fit_appearance_model`.
        example
            Its index.
        modes
            How many of the first modes. By default all.

        Returns
        -------
        AppearanceFit
        """
        if not 0 <= example < landmarks.n_examples:
            raise InputError(f"There is no example {example} among {landmarks.n_examples}.")
        pictured_examples(landmarks, images)
        one = landmarks.select(examples=example)
        shape_scores = self.shape.project(one)[0]
        given = self.shape.completed(one)[0]
        picture = load_picture(landmarks, images, example)
        original = _texture(
            self.frame, picture, given, self.channels, self.warp, one.example_names[0]
        )
        offset, gain = _lighting(original, self.texture) if self.normalise else (0.0, 1.0)
        texture_scores = self.texture.project((original - offset) / gain)
        both = np.concatenate([self.shape_weight * shape_scores, texture_scores])
        scores = self.combined.project(both, modes)
        shape, texture = self.reconstruct(scores)
        misses = fit_either_hand(shape, given).apply(shape) - given
        return AppearanceFit(
            scores=scores,
            original=self.frame.draw(original),
            reconstruction=self.frame.draw(texture * gain + offset),
            shape_error=float(np.sqrt((misses**2).sum(1).mean())),
        )


def fit_appearance_model(
    landmarks: LandmarkSequence,
    images: Images = None,
    members: ArrayLike | None = None,
    *,
    warp: bool = True,
    colour: bool = True,
    normalise: bool = True,
    region: TextureRegion = "auto",
    margin: float | None = None,
    max_pixels: int | None = None,
    tangent: Tangent = "orthogonal",
    progress: Progress = silent,
) -> AppearanceModel:
    """Warp each image to the mean shape, and find the modes of shape, texture and both.

    Parameters
    ----------
    landmarks
        The shapes.
    images
        A scan, one array for each example, or None for the files that the landmarks name.
    members
        The landmarks to use, such as those of one segment. By default all.
    warp
        Without it, images are only shifted, turned and scaled, which gives plain eigen-images.
    colour, normalise
        Whether to keep colour, and whether to even out brightness and contrast.
    region, margin
        The texture covers the landmarks' hull plus `margin` in their units, or their outline.
    max_pixels
        The most pixels that a texture has.
    tangent
        As for `fit_shape_model`.
    progress
        Called with the share done; it may cancel.

    Returns
    -------
    AppearanceModel
        The three sets of modes, which can project and synthesise images.
    """
    if not (margin is None or 0 <= margin < np.inf) or not (max_pixels is None or max_pixels >= 16):
        raise InputError("The margin cannot be negative, and a texture needs at least 16 pixels.")
    pictured = pictured_examples(landmarks, images)
    shape = fit_shape_model(landmarks.select(examples=pictured), members, tangent=tangent)
    examples, shapes = pictured[shape.examples], shape.completed(shape.landmarks)
    first = load_picture(landmarks, images, examples[0])
    channels, dims = first.pixels.shape[-1] if colour else 1, landmarks.n_dims
    pixel = float(first.spacing.min() * shape.sizes.mean() / shape.sizes[0])
    if margin is None:
        margin = CT_MARGIN * pixel if dims == 3 else 0.0
    affordable = MAX_VALUES // (len(examples) * channels)
    frame = texture_frame(
        shape, pixel, min(max_pixels or DEFAULT_PIXELS[dims], affordable), region, margin
    )
    textures = np.empty((len(examples), frame.n_pixels * channels), dtype=np.float32)

    def warp_one(row: int) -> None:
        picture = load_picture(landmarks, images, examples[row]) if row else first
        name = shape.landmarks.example_names[row]
        textures[row] = _texture(frame, picture, shapes[row], channels, warp, name)

    step = "Warping phases" if isinstance(images, VolumeSequence) else "Warping images"
    map_in_threads(warp_one, range(len(examples)), part(progress, 0, 0.8), step)
    progress(0.8, "Finding modes")
    if normalise:
        _even_out_lighting(textures)
    texture = principal_components(textures)
    if len(texture.axes) == 0:
        raise InputError("All images have the same texture, so there is no variation to model.")
    weight = float(np.sqrt(texture.variances.sum() / shape.variances.sum())) if warp else 0.0
    combined = principal_components(np.hstack([weight * shape.scores, texture.scores]))
    notes = tuple(shape.notes)
    if lacking := landmarks.n_examples - len(pictured):
        notes += (f"Left out {lacking:,} examples that have no image.",)
    return AppearanceModel(
        shape, frame, texture, combined, weight, examples, normalise, warp, notes
    )


def _texture(
    frame: TextureFrame, picture: Picture, shape: np.ndarray, channels: int, warp: bool, name: str
) -> np.ndarray:
    indices = picture.indices(shape)
    size = picture.pixels.shape[2::-1][: shape.shape[1]]
    if ((indices < -1) | (indices > size)).any(1).mean() > 0.5:
        raise InputError(
            f"Most landmarks of example {name} lie outside its image. Check that they belong to it."
        )
    if not warp:
        shape = fit_either_hand(shape, frame.mean).inverse().apply(frame.mean)
    texture = with_channels(frame.texture(picture, shape), channels).ravel()
    if not np.isfinite(texture.sum()):
        raise InputError(f"The image of example {name} holds values that are not numbers.")
    return texture


def _even_out_lighting(textures: np.ndarray) -> None:
    """Give every texture the average brightness and contrast, in place."""
    brightness = textures.mean(1, keepdims=True)
    textures -= brightness
    contrast = np.sqrt(np.vecdot(textures, textures))[:, None]
    textures *= contrast.mean() / np.where(contrast > 1e-6 * contrast.max(), contrast, np.inf)
    textures += brightness.mean()


def _lighting(texture: np.ndarray, model: Components) -> tuple[float, float]:
    """The offset and gain that turn the model's brightness and contrast into this texture's."""
    spread = (model.scores**2).sum(1).mean() / len(texture)
    gain = float(texture.std() / np.sqrt(model.mean.var() + spread)) or 1.0
    return float(texture.mean() - gain * model.mean.mean()), gain
