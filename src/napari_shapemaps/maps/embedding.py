"""From a kernel to the diffusion map (eq. 8 to 13), and density in that map."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

MOST_DIMENSIONS = 24
DENSITY_WIDTH = 0.5
"""The Gaussian's standard deviation, as a share of the map's radius."""


def step_back(links: sparse.csr_array) -> sparse.csr_array:
    """From subsets back to landmarks: the kernel of eq. 7 is `links @ step_back(links)`."""
    return (links / (links.sum(0) + 1e-300)).T.tocsr()


def embed_pairs(kernel: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenpairs of P, without the constant one, from a symmetric kernel."""
    root = np.sqrt(kernel.sum(1))
    values, vectors = _leading(kernel.toarray() / np.outer(root, root), root, count)
    return values, _normalised(vectors, root)


def embed_links(kernel: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The same from links to subsets. The eigenproblem has a row per subset, not per landmark."""
    root, subset_root = np.sqrt(kernel.sum(1)), np.sqrt(kernel.sum(0) + 1e-300)
    half = (kernel / root[:, None] / subset_root).tocsr()
    values, vectors = _leading((half.T @ half).toarray(), subset_root, count)
    return values, _normalised(half @ vectors / np.sqrt(values + 1e-300), root)


def map_radius(coords: np.ndarray) -> float:
    return float(np.sqrt(coords.var(0).sum())) or 1.0


def gaussian_density(coords: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The density at each landmark (section 4.2), with 1 at the densest.

    `weights` is how far each landmark counts, both in giving density and in receiving it.
    """
    coords = coords / (DENSITY_WIDTH * map_radius(coords))
    sources = np.random.default_rng(0).permutation(len(coords))[:2000]
    density = np.concatenate(
        [
            np.exp(cdist(chunk, coords[sources], "sqeuclidean") / -2) @ weights[sources]
            for chunk in np.array_split(coords, len(coords) // 1024 + 1)
        ]
    )
    return weights * density / (weights * density).max()


def _leading(symmetric: np.ndarray, root: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Eigenpairs of P's symmetric conjugate, largest first. `root` is the one to leave out.

    An eigenvalue's sign changes no distance, so only its size is kept.
    """
    values, vectors = np.linalg.eigh(symmetric - np.outer(root, root) / (root @ root))
    sizes = np.where(np.abs(values) > 1e-12, np.abs(values).clip(max=1), 0.0)
    leading = np.argsort(-sizes, kind="stable")[:count]
    return sizes[leading], vectors[:, leading] * (sizes[leading] > 0)


def _normalised(vectors: np.ndarray, root: np.ndarray) -> np.ndarray:
    """P's eigenvectors, of unit norm under the stationary distribution, so that eq. 13 holds."""
    vectors = vectors * np.linalg.norm(root) / root[:, None]
    return vectors * np.where((vectors**3).sum(0) < 0, -1, 1)
