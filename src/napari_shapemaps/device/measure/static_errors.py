"""How well the device's shape is known in the phase where it was found."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.lines import (
    cross_curvature,
    curvature_along,
    near_another,
    tangents_of,
)
from napari_shapemaps.device.track.band_samples import wall_samples
from napari_shapemaps.device.track.bands import (
    LEAST_SUPPORT,
    MODES,
    OVAL,
    SHIFT,
    TURN,
    WIDEN,
    Band,
    Bands,
)
from napari_shapemaps.errors import InputError
from napari_shapemaps.vectors import cylindrical, harmonics

CENTRING_BIAS = 0.07
"""Wire widths: the error that centring leaves in a diameter, however little noise there is."""
EDGE_BIAS = 0.055
"""Likewise, for each time that the lumen's edge is as high as the wire, which it draws inwards."""
SLICE_BIAS = 0.03
"""Likewise, for each time that the blur is longer across the slices than within them."""
MERGING_BIAS = 0.3
"""Likewise, if all its wire touches other wire, which draws it aside."""
LAYERS_BIAS = 1.0
"""Likewise, if a band is two layers. They merge up to two widths apart, each one width off it."""
WALL_BIAS = 0.5
"""Likewise of a wall without struts, whose bright line the lumen draws inwards."""
TIP_ERROR = 0.3
"""Wire widths by which blur may move the tip of a crown, where two struts merge."""
BARE_END_ERROR = 2.0
"""Likewise the end of a wall without struts."""
INDEPENDENT = 10
"""Centring smooths along the wire, so only one point in so many has an error of its own."""
BROADER = 1.25
"""The variance across a wire, over that of its neighbours, from which it is two."""
LONGEST_OVERLAP = 40.0
"""Millimetres that one component usually lies in another, at most."""
ON_RIDGES = 0.75
"""The share of a device that must be brighter than beside it: all in its scan, half by chance."""
PATCH, SECTORS = 25.0, 8
"""The length in millimetres, and the number around it, of the patches in which a wall is judged."""


@dataclass(frozen=True, eq=False)
class StaticErrors:
    """Standard deviations in millimetres, for each band."""

    modes: np.ndarray
    """(band, mode): of its place and shape, independent of one another."""
    bias: np.ndarray
    """Of its radius, from causes that act on all bands alike."""
    tips: np.ndarray
    """Of its top and of its bottom, along the axis."""
    seen: np.ndarray
    """The share of its wire that shows in the scan."""

    @classmethod
    def of(cls, scan: SmoothedScan, bands: Bands) -> Self:
        """Raises an `InputError` if the scan shows neither the device's wire nor its wall."""
        device, points = bands.device, bands.device.points
        tangents = np.concatenate([np.zeros((0, 3)), *map(tangents_of, device.wires)])
        strength = cross_curvature(scan.at(points)[2], tangents)
        inside = scan.region.holds(scan.region.to_index(points))
        on_ridges = strength[inside & bands.supported] > 0
        if on_ridges.sum() <= ON_RIDGES * len(on_ridges) and not _shows_wall(scan, bands):
            raise InputError(
                "The device is not where this scan has its wire. Find it again in this scan, or "
                "compare the two as visits."
            )
        crowded = near_another(points, device.point_rings, 2 * scan.width)
        doubled = _doubled(scan, bands, strength, crowded)
        to_world = np.linalg.inv(scan.to_voxels) * scan.wire_width
        rows, oblong = [], scan.widths.max() / scan.widths.min() - 1
        for band, is_doubled in zip(bands.all, doubled, strict=True):
            own, seen, noise, widths, tips = band.members, 0.0, 0.0, WALL_BIAS, BARE_END_ERROR
            inwards = 0.0  # this acts all round alike, so it moves no centre
            if not band.is_wall:
                shown = strength[own] > LEAST_SUPPORT * np.median(strength[own])
                seen, noise = (inside[own] & shown).mean(), _radius_noise(band, points[own])
                # What does not show is a guess.
                widths = CENTRING_BIAS + MERGING_BIAS * crowded[own].mean() + (1 - seen)
                inwards = EDGE_BIAS * _edge(scan, bands, band, strength) + SLICE_BIAS * oblong
                widths, tips = (
                    np.hypot(widths, LAYERS_BIAS * is_doubled),
                    np.hypot(TIP_ERROR, widths),
                )
            bias, deviations = widths * scan.width, np.zeros(MODES)
            deviations[SHIFT] = deviations[TURN] = np.hypot(2 * noise, bias)
            deviations[WIDEN], deviations[OVAL] = noise, np.hypot(np.sqrt(2) * noise, bias / 2)
            bias += inwards * scan.width
            rows.append(
                (deviations, bias / 2, tips * np.linalg.norm(band.shape.axis @ to_world), seen)
            )
        return cls(*map(np.array, zip(*rows, strict=True)))

    def errors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(draw, band, mode), drawn from their distribution."""
        errors = self.modes * rng.standard_normal((count, *self.modes.shape))
        shared = rng.standard_normal(count)
        errors[..., WIDEN] += np.outer(shared / np.sqrt(np.mean(shared**2)), self.bias)
        return errors


def _edge(scan: SmoothedScan, bands: Bands, band: Band, strength: np.ndarray) -> float:
    """The step from inside a band's wall to outside it, in heights of its wire."""
    own = band.members[::5]
    points = bands.device.points[own]
    aside = 3 * scan.widths.min() * bands.tubes[band.branch].places(points).outward
    step = np.quantile(np.abs(scan.at(points - aside)[0] - scan.at(points + aside)[0]), 0.8)
    return float(min(step / max(np.median(strength[own]) * scan.width**2, 1), 4))


def _radius_noise(band: Band, points: np.ndarray) -> float:
    """The standard error of the mean radius, from the wire's scatter about an oval cone."""
    radius, angle, height = cylindrical(points, band.shape.centre, band.shape.frame)
    terms = np.c_[harmonics(angle, 2), height[:, None] * harmonics(angle, 1)]
    scatter = np.std(radius - terms @ np.linalg.lstsq(terms, radius)[0])
    return scatter / np.sqrt(max(len(points) / INDEPENDENT - terms.shape[1], 1))


def _shows_wall(scan: SmoothedScan, bands: Bands) -> bool:
    """Whether the tubes' walls are more of a bright ridge than what lies to either side."""
    verdicts: list[bool] = []
    for tube in bands.tubes.values():
        points = wall_samples(tube, 0, tube.along[-1])[0]
        points = points[scan.region.holds(scan.region.to_index(points))]
        places = tube.places(points)
        row, column = places.along.clip(0) // PATCH, (places.angle + np.pi) // (2 * np.pi / SECTORS)
        patches = np.unique(row * (SECTORS + 1) + column, return_inverse=True)[1]
        ridges = []
        for aside in (0, -2.5 * scan.width, 2.5 * scan.width):
            hessians = scan.at(points + aside * places.outward)[2]
            falling = curvature_along(hessians, places.outward)
            ridges.append(np.bincount(patches, falling.clip(0) ** 2))
        verdicts.extend(ridges[0] > np.maximum(*ridges[1:]))
    return bool(np.mean(verdicts) > ON_RIDGES)


def _doubled(
    scan: SmoothedScan, bands: Bands, strength: np.ndarray, crowded: np.ndarray
) -> np.ndarray:
    """Which bands are two layers that show as one: broader than wire to either side of them."""

    def breadth(band: Band) -> float:
        """A Gaussian's height over its curvature, which is its variance."""
        own = band.members[::3]
        points = bands.device.points[own]
        aside = 4 * scan.width * bands.tubes[band.branch].places(points).outward
        inside, on, outside = (scan.at(points + side * aside)[0] for side in (-1, 0, 1))
        return np.median((on - (inside + outside) / 2) / np.maximum(strength[own], 1))

    usual = np.array([np.nan if band.is_wall else breadth(band) for band in bands.all])
    doubled = np.zeros(len(usual), bool)
    for branch in bands.tubes:
        own = np.array([index for index in bands.on(branch) if not bands.all[index].is_wall], int)
        along = np.array([bands.all[index].along for index in own])
        for index, steps in zip(own, along - along[:, None], strict=True):
            sides = [(way * steps > 0) & (way * steps < LONGEST_OVERLAP) for way in (-1, 1)]
            beside = max(usual[own[side]].min(initial=np.inf) for side in sides)
            is_alone = crowded[bands.all[index].members].mean() < 0.5
            doubled[index] = is_alone and usual[index] > BROADER * beside
    return doubled
