"""The motion artefact of a band, and its undoing.

A phase is made from half a rotation, so each direction θ in the slice is seen at another moment.
To first order, wire that moves meanwhile is displaced by `a cos 2θ + b sin 2θ`, with `a` and `b`
along its path. Part of that passes for a shift, and on a saddle for a change of width. The rest
makes the band three-cornered, which no band is by itself, and so tells `a` and `b`.
"""

from typing import NamedTuple

import numpy as np

from napari_shapemaps.vectors import unit

EXPOSURE = 0.6
"""The size to expect of `a` and `b`, in steps from one phase to the next."""
DIRECTIONS = 8
"""Of the rays, evenly spread over the half turn."""


class ArtefactFit(NamedTuple):
    """Least squares for each band's `a` and `b` (6 numbers), with its own modes left free."""

    information: np.ndarray
    """(band, 6, 6)"""
    mimicry: np.ndarray
    """(band, mode, 6): the modes that each number passes for."""

    def sizes(self, pulls: np.ndarray) -> np.ndarray:
        """Each band's `a` and `b` from one phase alone, whatever their direction."""
        damping = 1e-3 * np.einsum("bii->b", self.information)[:, None, None] * np.eye(6)
        return np.linalg.solve(self.information + damping, pulls[..., None])[..., 0]

    def false_modes(
        self, pulls: np.ndarray, noise: np.ndarray, velocities: np.ndarray
    ) -> np.ndarray:
        """(phase, band, mode): what the artefact added to the modes.

        `pulls` (phase, band, 6) is what the fit left over, and `noise` (phase, band) the variance
        of a pull for each unit of information.
        """
        along = np.zeros((*velocities.shape[:2], 6, 2))
        along[..., :3, 0] = along[..., 3:, 1] = velocities
        prior = (noise[..., None, None] / EXPOSURE**2 + 1e-9) * np.eye(2)
        sizes = np.linalg.solve(
            along.mT @ self.information @ along + prior, along.mT @ pulls[..., None]
        )
        return (self.mimicry @ along @ sizes)[..., 0]


def artefact_modes(tangents: np.ndarray) -> np.ndarray:
    """(point, 3, 6): how wire with these tangents seems to move for each number of `a` and `b`."""
    first = unit(np.cross(tangents, [0.36, 0.48, 0.8]))
    turns = np.arange(DIRECTIONS)[:, None] * np.pi / DIRECTIONS
    # A line's image is made of waves in every direction across it.
    across = np.cos(turns) * first[:, None] + np.sin(turns) * np.cross(tangents, first)[:, None]
    doubled = 2 * np.arctan2(across[..., 1], across[..., 0])[..., None]
    waves = np.concatenate([across * np.cos(doubled), across * np.sin(doubled)], axis=-1)
    return 2 / DIRECTIONS * across.mT @ waves
