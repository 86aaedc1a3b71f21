"""The motion artefact as a band shows it. `ct.tracking` has the model.

Part of the artefact passes for a shift, and on a saddle for a change of width. The rest makes the
band three-cornered, which no band is by itself.
"""

import numpy as np

from napari_shapemaps.ct.tracking import artefact_displacements, estimate_artefact
from napari_shapemaps.device.track.band_samples import BandSamples
from napari_shapemaps.vectors import unit

UNDERREAD = 1.25
"""Gradients read the modes this much lower than patches do, as measured on simulated scans."""
DIRECTIONS = 8
"""Of the waves that make up a wire's image, evenly spread over half a turn around it."""
SHOWN = slice(0, 4)
"""The artefact's modes that change a shape. The other two shift it."""
AXIS_FIRST, AXIS_LAST = [2, 0, 1], [1, 2, 0]


class BandArtefact:
    """Least squares for the artefact of each band, with the band's own modes left free."""

    def __init__(self, samples: BandSamples) -> None:
        self.samples, tangents = samples, samples.directions[:, None]
        first = unit(np.cross(tangents, [0.36, 0.48, 0.8]))
        turns = np.arange(DIRECTIONS)[:, None] * np.pi / DIRECTIONS
        across = np.cos(turns) * first + np.sin(turns) * np.cross(tangents, first)
        normals = np.where(samples.on_wall[:, None, None], tangents, across)
        self.patterns = artefact_displacements(normals[..., AXIS_FIRST])[:, AXIS_LAST]
        shown = self.patterns[..., SHOWN]
        overlap = samples.sums(samples.weighted.mT @ shown)
        self.confounding = samples.inverse @ overlap
        """(band, mode, 4): the modes that each of the artefact's passes for."""
        self.weighted = samples.information @ shown
        alone = samples.sums(self.weighted.mT @ shown)
        floor = 1e-3 * np.einsum("bii->b", alone)[:, None, None] * np.eye(4)
        self.inverse = np.linalg.inv(alone - overlap.mT @ self.confounding + floor)

    def estimated(
        self, misses: np.ndarray, noise: np.ndarray, paths: np.ndarray, closed: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """What it adds to the misses (phase, sample, 3), and the squared error that it leaves.

        `noise` (phase, band) is as `BandSamples.noise` gives it, and `paths` are the shifts.
        """
        samples, own = self.samples, self.samples.bands.device.phase
        scores = samples.sums((misses[:, :, None] @ self.weighted)[:, :, 0], axis=1)
        seen = (self.inverse @ (scores - scores[own])[..., None])[..., 0]
        variances = noise[..., None, None] * self.inverse
        seen, variances = np.delete(seen, own, 0), np.delete(variances, own, 0)
        found, left = estimate_artefact(
            UNDERREAD * seen, variances, paths[..., AXIS_FIRST], own, closed
        )
        return np.einsum("nik,pnk->pni", self.patterns, found[:, samples.band]), left
