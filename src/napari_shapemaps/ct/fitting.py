"""A landmark's motion from the matches of the patches around it."""

from dataclasses import dataclass

import numpy as np

from napari_shapemaps.ct.neighbourhoods import Neighbourhoods
from napari_shapemaps.ct.patches import Matches

L = 15.0
RHO = 0.05
POW = 2
CURV = 0.3
STRAIN = 0.1
ANNEAL = (0.5, 0.15, 0.03, 0, 0)
NU = 6.0


@dataclass(frozen=True, eq=False)
class Fit:
    shifts: np.ndarray
    strains: np.ndarray
    error: np.ndarray


def fit_motion(
    near: Neighbourhoods, matches: Matches, shifts: np.ndarray, strains: np.ndarray
) -> Fit:
    x = near.offsets / L
    i, j = np.triu_indices(3)
    terms = np.concatenate([np.ones((*x.shape[:2], 1)), x, x[..., i] * x[..., j]], -1)
    m, K, T = terms.shape
    directions = matches.directions[near.members]
    design = (terms[:, :, None, :, None] * directions[:, :, :, None, :]).reshape(m, 3 * K, 3 * T)
    base = shifts[:, None] + near.offsets @ (strains - np.eye(3)).mT
    seen = matches.shifts[near.members] - np.einsum("mkij,mkj->mki", directions, base)
    variance = (
        1 / (matches.precision[near.members] + 1e-12)
        + (RHO * (near.distances[..., None] / L) ** POW) ** 2
    )
    prior = np.diag(np.repeat([1 / 3.0**2] + [1 / (STRAIN * L) ** 2] * 3 + [1 / CURV**2] * 6, 3))
    left = seen
    for slack in ANNEAL:
        v = variance + slack**2
        trust = 1 / (1 + (left**2 / v).sum(-1, keepdims=True) / NU) ** 2
        weighted = design * (trust / v).reshape(m, -1, 1)
        normal = weighted.mT @ design + prior
        c = np.linalg.solve(normal, weighted.mT @ seen.reshape(m, -1, 1))
        left = seen - (design @ c).reshape(m, K, 3)
    c = c.reshape(m, T, 3)
    return Fit(shifts + c[:, 0], strains + c[:, 1:4].mT / L, np.linalg.inv(normal)[:, :3, :3])
