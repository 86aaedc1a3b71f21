"""The shape map: landmarks that are cheap to describe together lie close together."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps.families import FAMILIES
from napari_shapemaps.progress import Progress, silent

Preset = Literal["default", "published"]


@dataclass(frozen=True)
class MapSettings:
    """The settings as asked for. None means that the data decide."""

    model: str = "similarity"
    seed: int = 0
    preset: Preset = "default"
    subset_size: int | None = None
    noise: float | None = None
    bandwidth: float | None = None
    diffusion_time: float = 1.0
    dimensions: int | None = None


@dataclass(frozen=True, eq=False)
class ShapeMap:
    """Each landmark as a point in a space where distance means moving differently."""

    landmarks: LandmarkSequence
    settings: MapSettings
    noise: float
    """The noise level that was used, per coordinate, in the landmarks' units."""
    kernel: sparse.csr_array
    eigenvalues: np.ndarray
    eigenvectors: np.ndarray

    @cached_property
    def coords(self) -> np.ndarray:
        """(landmark, dimension), eq. 12."""
        return self.eigenvectors * self.eigenvalues**self.settings.diffusion_time

    @cached_property
    def density(self) -> np.ndarray:
        """(landmark,), Gaussian density in the map, with 1 at the densest landmark."""
        squared = cdist(self.coords, self.coords[:: len(self.coords) // 1000 + 1], "sqeuclidean")
        density = np.exp(-squared / max(np.quantile(squared, 0.15), 1e-12)).sum(1)
        return density / density.max()

    def at_time(self, diffusion_time: float) -> Self:
        """The same map after another number of diffusion steps."""
        return replace(self, settings=replace(self.settings, diffusion_time=diffusion_time))

    def distances_from(self, landmark: int) -> np.ndarray:
        """The diffusion distance (eq. 13) from one landmark to each."""
        return np.linalg.norm(self.coords - self.coords[landmark], axis=1)

    def markov_matrix(self, order: np.ndarray, size: int = 512) -> np.ndarray:
        """P (eq. 8) with rows and columns in `order`, averaged down to at most `size` squared."""
        count = len(order)
        blocks = np.arange(count) * min(size, count) // count
        shape = (blocks[-1] + 1, self.kernel.shape[0])
        mean = sparse.csr_array((1 / np.bincount(blocks)[blocks], (blocks, order)), shape)
        return (mean @ (self.kernel / self.kernel.sum(1)[:, None]) @ mean.T).toarray()


def trajectories(landmarks: LandmarkSequence) -> np.ndarray:
    coords = landmarks.coords
    coords = np.nan_to_num(np.where(np.isnan(coords), np.nanmean(coords, 0), coords))
    return coords.swapaxes(0, 1).reshape(landmarks.n_landmarks, -1)


def residuals(tracks: np.ndarray, members: np.ndarray, rank: int) -> np.ndarray:
    centred = tracks - tracks[members].mean(0)
    basis = np.linalg.svd(centred[members], full_matrices=False)[2][:rank]
    return ((centred - centred @ basis.T @ basis) ** 2).mean(1)


def compute_shape_map(
    landmarks: LandmarkSequence,
    model: str = "similarity",
    seed: int = 0,
    *,
    preset: Preset = "default",
    subset_size: int | None = None,
    noise: float | None = None,
    bandwidth: float | None = None,
    diffusion_time: float = 1.0,
    dimensions: int | None = None,
    progress: Progress = silent,
) -> ShapeMap:
    """Learn the shape map of `landmarks`."""
    settings = MapSettings(
        model, seed, preset, subset_size, noise, bandwidth, diffusion_time, dimensions
    )
    if model not in FAMILIES:
        raise InputError(f"There is no model {model!r}. Choose one of: {', '.join(FAMILIES)}.")
    if landmarks.n_examples < 2 or landmarks.n_landmarks < 3:
        raise InputError("A shape map needs at least 2 examples of at least 3 landmarks.")
    progress(0.0, "Coding subsets")
    tracks, count = trajectories(landmarks), landmarks.n_landmarks
    cores = KDTree(tracks).query(tracks[:: count // 500 + 1], min(12, count))[1]
    costs = np.stack([residuals(tracks, core, landmarks.n_dims) for core in cores], 1)
    level = max(float(np.median(np.sort(costs)[:, min(5, count - 1)])), 1e-12)
    shares = np.exp(-2 * (costs - costs.min(1, keepdims=True)) / level)
    shares /= shares.sum(1, keepdims=True)
    kernel = shares / (shares.sum(0) + 1e-12) @ shares.T
    progress(0.8, "Embedding")
    values, vectors = np.linalg.eigh(kernel)
    kept = slice(-2, -2 - min(dimensions or 12, count - 1), -1)
    progress(1.0, "Embedding")
    return ShapeMap(
        landmarks,
        settings,
        noise or level**0.5,
        sparse.csr_array(kernel),
        values[kept].clip(0),
        vectors[:, kept] * count**0.5,
    )
