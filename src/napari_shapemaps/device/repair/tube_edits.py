"""Changing one stretch of a tube, and leaving the rest of it as it is."""

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct import SmoothedScan, values_at
from napari_shapemaps.device.detect.wall_map import ASIDE
from napari_shapemaps.device.repair.wall_band import FAINTEST
from napari_shapemaps.device.tubes import SECTORS, SURROUNDED, Tube, sectors_filled
from napari_shapemaps.vectors import arc_lengths, dot, harmonics, interpolated

RAYS = np.arange(2 * SECTORS) * np.pi / SECTORS
"""The angles at which a wall is looked for."""
WRONG_RADIUS = 1.5
"""The factor by which a stray tube's radius is usually wrong, at most."""


def sections_of(tube: Tube) -> np.ndarray:
    """(station, 13): centre, radius, and the oval as a tensor, which needs no frame.

    So sections of different tubes can be mixed and interpolated.
    """
    cosine, sine = tube.oval.T
    normals = tube.frames[:, :2]
    ovals = normals.mT @ np.array([[cosine, sine], [sine, -cosine]]).T @ normals
    return np.column_stack([tube.centreline, tube.radii, ovals.reshape(-1, 9)])


def tube_of(sections: np.ndarray) -> Tube:
    tube, along = Tube.through(sections[:, :3], sections[:, 3]), arc_lengths(sections[:, :3])
    ovals = interpolated(np.linspace(0, along[-1], len(tube.radii)), along, sections[:, 4:])
    flat = tube.frames[:, :2] @ ovals.reshape(-1, 3, 3) @ tube.frames[:, :2].mT
    return Tube(
        tube.centreline, tube.radii, np.c_[(flat[:, 0, 0] - flat[:, 1, 1]) / 2, flat[:, 0, 1]]
    )


def blended(tube: Tube, other: Tube, shares: np.ndarray) -> Tube:
    """`tube`, moved towards `other` by a share at each station, or for each term of its section."""
    own, along = sections_of(tube), other.places(tube.centreline).along
    steps = interpolated(along, other.along, sections_of(other)) - own
    tangents = tube.frames[:, 2]
    steps[:, :3] -= tangents * dot(steps[:, :3], tangents)[:, None]
    return tube_of(own + steps * shares.reshape(len(own), -1))


def displaced(tube: Tube, wall_steps: np.ndarray) -> Tube:
    """The tube whose wall has moved by (station, ray, 3) at `RAYS`, smoothed along it."""
    reach = np.median(tube.radii) / tube.along[1]
    steps = ndimage.gaussian_filter1d(wall_steps, reach, 0, mode="nearest")
    sections = sections_of(tube)
    sections[:, :3] += steps.mean(1)
    sections[:, 3] += dot(steps, _outward(tube)).mean(1)
    return tube_of(sections)


def on_bright_wall(scan: SmoothedScan, tube: Tube) -> Tube | None:
    """The tube nearby that lies on a thin bright wall, or None if no such wall surrounds it."""
    factors = WRONG_RADIUS ** np.linspace(-1.5, 1.5, 61)
    radii = np.multiply.outer(factors, tube.radii)[..., None, None]
    outward = _outward(tube)
    points = tube.centreline[:, None] + radii * outward
    inside, on, outside = (
        values_at(scan.image, scan.region.to_index(points + side * ASIDE * outward))
        for side in (-1, 0, 1)
    )
    contrast = on - (inside + outside) / 2
    likely = np.exp(-((np.log(factors) / np.log(WRONG_RADIUS)) ** 2) / 2)
    best = (contrast * likely[:, None, None]).argmax(0)
    stations, rays = np.nonzero(np.take_along_axis(contrast, best[None], 0)[0] > FAINTEST)
    if sectors_filled(RAYS[rays] + 1e-6) < SURROUNDED:
        return None
    hits = best[stations, rays], stations, rays
    # Between struts a ray meets only the lumen's edge, which must count for little.
    weights = np.minimum(contrast[hits] / np.quantile(contrast[hits], 0.9), 1) ** 3
    factor = np.quantile(factors[hits[0]], 0.5, weights=weights, method="inverted_cdf")
    start = Tube(tube.centreline, factor * tube.radii, 0 * tube.oval)
    return start.fitted(points[hits], weights, rounds=8)


def _outward(tube: Tube) -> np.ndarray:
    return harmonics(RAYS, 1)[:, 1:] @ tube.frames[:, :2]
