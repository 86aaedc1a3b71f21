"""Fill the gaps of shapes from the covariance of all their landmarks."""

from itertools import combinations

import numpy as np

from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.shapes.pca import Components, held_out_ridge, principal_components
from napari_shapemaps.shapes.procrustes import Alignment, centroid_size, fit_similarity

MAX_MODES = 64
"""Further modes count as noise, which keeps the system for each pattern of gaps small."""
FOLDS = 8
"""An example is filled by a model of the other folds, lest it confirm its own guesses."""
PASSES = 3
"""Each starts from the fills of the last, and the first from the mean shape."""


def pose_directions(shapes: np.ndarray, scale: bool = True) -> np.ndarray:
    """How small shifts, turns and growth move shapes.

    Parameters
    ----------
    shapes
        (..., m, d), centred.
    scale
        Whether growth is one of the ways.

    Returns
    -------
    numpy.ndarray
        (..., way, m, d)
    """
    dims = shapes.shape[-1]
    radius = np.sqrt((shapes**2).sum(-1).mean(-1))[..., None, None]
    shapes = shapes / np.where(radius > 0, radius, 1)
    eye = np.eye(dims)
    turns = [np.outer(a, b) - np.outer(b, a) for a, b in combinations(eye, 2)]
    ways = [np.broadcast_to(shift, shapes.shape) for shift in eye]
    return np.stack(ways + [shapes @ turn for turn in turns] + [shapes] * scale, axis=-3)


def complete_shapes(
    components: Components, coords: np.ndarray, scale: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Put each gap at its conditional mean under a shape model.

    Parameters
    ----------
    components
        Of aligned shapes.
    coords
        (n, m, d) in any pose, NaN where missing. An example that shows nothing stays empty.
    scale
        Whether size was taken out of the model.

    Returns
    -------
    tuple of numpy.ndarray
        The filled examples, and (n, m) the expected squared distance from the truth, 0 where seen.
    """
    mean = components.mean.reshape(coords.shape[1:])
    ways = pose_directions(mean - mean.mean(0), scale)
    freedom = max(mean.size - len(ways), 1)
    ridge, gain, _ = held_out_ridge(components.scores, np.array(len(components.scores)), freedom)
    spread = float(mean.var(0).sum())
    noise = max(ridge + components.variances[MAX_MODES:].sum() / freedom, 1e-12 * spread)
    modes = (components.axes * np.sqrt(components.variances)[:, None])[:MAX_MODES]
    # The pose is unknown, so it joins the modes with a spread as large as the shape.
    basis = np.concatenate([modes, np.sqrt(spread) * ways.reshape(len(ways), -1)])
    whole = basis @ basis.T + noise * np.eye(len(basis))

    sizes = np.ones((len(coords), 1, 1))
    if scale:  # by centroid size, as the model's own examples were
        shown = centroid_size(np.where(np.isnan(coords), np.nan, mean))
        np.divide(centroid_size(coords), shown, out=sizes[:, 0, 0], where=shown > 0)
        sizes[sizes == 0] = 1
    poses = fit_similarity(mean, coords / sizes, scale=False)
    offsets = (poses.inverse().apply(coords / sizes) - mean).reshape(len(coords), -1)
    variances = np.zeros_like(offsets)
    patterns: dict[bytes, list[int]] = {}
    for row, gaps in enumerate(np.isnan(offsets)):
        if 0 < gaps.sum() < len(gaps):
            patterns.setdefault(gaps.tobytes(), []).append(row)
    evidence = np.nan_to_num(offsets) @ basis.T
    for rows in patterns.values():
        gaps = np.isnan(offsets[rows[0]])
        hidden = basis[:, gaps]
        weights = np.linalg.solve(whole - hidden @ hidden.T, hidden)
        offsets[np.ix_(rows, gaps)] = evidence[rows] @ weights
        variances[np.ix_(rows, gaps)] = gain * noise * (1 + (hidden * weights).sum(0))
    filled = sizes * poses.apply(mean + offsets.reshape(coords.shape))
    variance = variances.reshape(coords.shape).sum(-1) * sizes[..., 0] ** 2
    return np.where(np.isnan(coords), filled, coords), variance


def complete_alignment(alignment: Alignment, progress: Progress = silent) -> np.ndarray:
    """The aligned examples without gaps, each filled by a model of the other examples."""
    gaps = np.isnan(alignment.coords)
    filled = np.where(gaps, alignment.mean, alignment.coords)
    folds = np.arange(len(filled)) % FOLDS
    wanting = gaps.any((1, 2))
    for done in range(PASSES if len(filled) > 2 else 0):
        report = part(progress, done / PASSES, (done + 1) / PASSES)
        for fold in np.unique(folds[wanting]):
            report(fold / FOLDS, "Estimating gaps")
            others = principal_components(filled[folds != fold].reshape(-1, alignment.mean.size))
            rows = wanting & (folds == fold)
            filled[rows], _ = complete_shapes(others, alignment.coords[rows], alignment.scale)
    return filled
