"""The shape map: landmarks that are cheap to describe together lie close together."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps import embedding, published
from napari_shapemaps.maps.affinities import Subsets
from napari_shapemaps.maps.settings import MapSettings, Preset
from napari_shapemaps.motion import Tracks, stated_noise
from napari_shapemaps.progress import Progress, part, silent

__all__ = ["MapSettings", "ShapeMap", "compute_shape_map"]


@dataclass(frozen=True, eq=False)
class ShapeMap:
    """Each landmark as a point in a space where distance means moving differently."""

    landmarks: LandmarkSequence
    settings: MapSettings
    noise: float
    """The noise level that was used, per coordinate, in the landmarks' units."""
    kernel: sparse.csr_array
    """Published: eq. 7, (landmark, landmark). Default: links to subsets, (landmark, subset)."""
    eigenvalues: np.ndarray
    """(dimension,), descending, without that of the constant eigenvector."""
    eigenvectors: np.ndarray
    """(landmark, dimension)"""

    @property
    def is_published(self) -> bool:
        return self.settings.preset == "published"

    @cached_property
    def coords(self) -> np.ndarray:
        """(landmark, dimension), eq. 12."""
        return self.eigenvectors * self.eigenvalues**self.settings.diffusion_time

    @cached_property
    def density(self) -> np.ndarray:
        """(landmark,), Gaussian density in the map, with 1 at the densest landmark."""
        # In the default map an outlier shows by its weak links, wherever it comes to lie.
        weights = np.ones(len(self.coords)) if self.is_published else self.kernel.sum(1)
        return embedding.gaussian_density(self.coords, weights)

    def at_time(self, diffusion_time: float) -> Self:
        """The same map after another number of diffusion steps."""
        return replace(self, settings=replace(self.settings, diffusion_time=diffusion_time))

    def distances_from(self, landmark: int) -> np.ndarray:
        """The diffusion distance (eq. 13) from one landmark to each."""
        return np.linalg.norm(self.coords - self.coords[landmark], axis=1)

    def markov_matrix(self, order: np.ndarray, size: int = 512) -> np.ndarray:
        """P (eq. 8) with rows and columns in `order`, averaged down to at most `size` squared."""
        blocks = np.arange(len(order)) * min(size, len(order)) // len(order)
        shape = (blocks[-1] + 1, self.kernel.shape[0])
        mean = sparse.csr_array((1 / np.bincount(blocks)[blocks], (blocks, order)), shape)
        rows = mean @ (self.kernel / self.kernel.sum(1)[:, None])
        columns = mean.T if self.is_published else embedding.step_back(self.kernel) @ mean.T
        return (rows @ columns).toarray()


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
    """Learn the shape map of `landmarks`. `MapSettings` explains the arguments."""
    settings = MapSettings(
        model, seed, preset, subset_size, noise, bandwidth, diffusion_time, dimensions
    )
    settings.check_landmarks(landmarks)
    with threadpool_limits(1):  # so that rounding does not depend on the number of cores
        tracks = Tracks.of(landmarks, settings.family)
        least_noise = stated_noise(landmarks)
        if preset == "published":
            noise = noise or Subsets(tracks, MapSettings(model, seed), least_noise, silent).noise
            kernel = published.pair_kernel(landmarks, settings, noise, part(progress, 0.0, 0.9))
            embed, enough = embedding.embed_pairs, published.dimensions_for
        else:
            subsets = Subsets(tracks, settings, least_noise, part(progress, 0.0, 0.6))
            noise, kernel = subsets.noise, subsets.kernel(part(progress, 0.6, 0.9))
            embed, enough = embedding.embed_links, embedding.telling_dimensions
        progress(0.9, "Embedding")
        most = min(dimensions or embedding.MOST_DIMENSIONS, landmarks.n_landmarks - 1)
        values, vectors = embed(kernel, most)
    kept = dimensions or enough(values)
    progress(1.0, "Embedding")
    return ShapeMap(landmarks, settings, noise, kernel, values[:kept], vectors[:, :kept].copy())
