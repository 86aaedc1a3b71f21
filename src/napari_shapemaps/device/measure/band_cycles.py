"""Each band's centre, axis and diameter over the phases, and how well they are known."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.ct.tracking import steps_around
from napari_shapemaps.device.detect.ring_search import DARK
from napari_shapemaps.device.lines import cross_curvature, near_another, tangents_of
from napari_shapemaps.device.track.bands import OVAL, SHIFT, TURN, WIDEN, Band, Bands
from napari_shapemaps.device.track.following import BandMotion
from napari_shapemaps.errors import InputError
from napari_shapemaps.vectors import cylindrical, harmonics

ARTEFACT = 0.16
"""Of a band's step between phases: the error that moving during the half rotation gives its centre.

Each direction is seen at another moment. Over a half turn that averages to 1 / 2π of the distance
covered, and the half turn can last as long as a step.
"""
CENTRING_BIAS = 0.07
"""Wire widths: the error that centring leaves in a diameter, however little noise there is."""
LAYERS_BIAS = 1.0
"""Likewise, if a band is two layers. They merge up to two widths apart, each one width off it."""
BROADER = 1.25
"""The variance across a wire, over that of its neighbours, from which it is two."""
LONGEST_OVERLAP = 40.0
"""Millimetres that one component usually lies in another, at most."""
ON_RIDGES = 0.75
"""The share of a device that must be brighter than beside it: all in its scan, half by chance."""


@dataclass(frozen=True, eq=False)
class BandCycle:
    """Arrays are (phase, band, ...) unless said otherwise, and errors are standard deviations."""

    centres: np.ndarray
    axes: np.ndarray
    diameters: np.ndarray
    ovalities: np.ndarray
    """Half the difference between the largest and the smallest diameter."""
    centre_errors: np.ndarray
    """(phase, band, 3), of the motion alone. Likewise the next two."""
    axis_errors: np.ndarray
    diameter_errors: np.ndarray
    static_errors: np.ndarray
    """(band,): of the diameter in the phase where the device was found."""
    seen: np.ndarray
    """(band,): the share of its wire that shows in the scan."""

    @classmethod
    def of(cls, own: SmoothedScan, motion: BandMotion) -> Self:
        closed = own.region.volumes.ordering == "cycle"
        shapes, modes = [band.shape for band in motion.bands.all], motion.modes
        centres, frames, radii, ovals, _ = map(np.array, zip(*shapes, strict=True))
        axes = motion.turns().apply(np.tile(frames[:, 2], (len(modes), 1)))
        shifts = modes[..., SHIFT]
        steps = _steps(shifts, closed)
        widening = _steps(modes[..., WIDEN, None], closed)
        widen_variance = motion.variances[..., WIDEN] + (ARTEFACT / 2 * widening) ** 2
        gone = np.where(motion.lost, np.nan, 0)
        static_errors, seen = _static_quality(own, motion.bands)
        return cls(
            centres=centres + shifts + gone[..., None],
            axes=axes.reshape(shifts.shape) + gone[..., None],
            diameters=2 * (radii + _denoised(modes[..., WIDEN], widen_variance)) + gone,
            ovalities=2 * np.linalg.norm(ovals + modes[..., OVAL], axis=-1) + gone,
            centre_errors=np.sqrt(
                motion.variances[..., SHIFT] + (ARTEFACT * steps[..., None]) ** 2 / 2
            ),
            axis_errors=np.sqrt(motion.variances[..., TURN].mean(-1) + (ARTEFACT * steps / 3) ** 2)
            / radii,
            diameter_errors=2 * np.sqrt(widen_variance),
            static_errors=static_errors,
            seen=seen,
        )


def _steps(paths: np.ndarray, closed: bool) -> np.ndarray:
    """(phase, band): the mean length of the steps into and out of each phase."""
    return np.linalg.norm(steps_around(paths, closed), axis=-1).mean(0)


def _denoised(curves: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Curves (phase, band) without the noise that would add to their range.

    One pressure wave drives all bands. What a band does beside that wave is kept as far as it
    stands out from the band's noise.
    """
    phases, bands = curves.shape
    if phases < 4 or bands < 3:
        return curves
    mean, noise = curves.mean(0), variances.mean(0) + 1e-12
    wave = np.linalg.svd((curves - mean) / np.sqrt(noise), full_matrices=False)[0][:, :1]
    shared = wave @ (wave.T @ (curves - mean))
    own = curves - mean - shared
    kept = 1 - noise * (phases - 2) / (np.square(own).sum(0) + 1e-12)
    return mean + shared + own * kept.clip(0)


def _static_quality(scan: SmoothedScan, bands: Bands) -> tuple[np.ndarray, np.ndarray]:
    device, points = bands.device, bands.device.points
    tangents = np.concatenate([*map(tangents_of, device.wires)])
    strength = cross_curvature(scan.at(points)[2], tangents)
    inside = scan.region.holds(scan.region.to_index(points))
    if (strength[inside] > 0).mean() < ON_RIDGES:
        raise InputError(
            "The device is not where this scan has its wire. Find it again in this scan, or "
            "compare the two as visits."
        )
    crowded = near_another(points, device.point_rings, 2 * scan.width)

    def quality(band: Band) -> tuple[float, float]:
        own = band.members
        seen = (inside[own] & (strength[own] > DARK * np.median(strength[own]))).mean()
        radius, angle, height = cylindrical(points[own], band.shape.centre, band.shape.frame)
        terms = np.c_[harmonics(angle, 2), height[:, None] * harmonics(angle, 1)]
        scatter = np.std(radius - terms @ np.linalg.lstsq(terms, radius)[0])
        # Centring smooths along the wire, so only every tenth point or so is independent.
        noise = 2 * scatter / np.sqrt(max(len(own) / 10 - terms.shape[1], 1))
        # Wires that merge draw each other, and what does not show is a guess.
        bias = scan.width * (CENTRING_BIAS + 0.3 * crowded[own].mean() + (1 - seen))
        return np.hypot(noise, bias), seen

    errors, seen = np.transpose([quality(band) for band in bands.all])
    return np.hypot(
        errors, LAYERS_BIAS * scan.width * _doubled(scan, bands, strength, crowded)
    ), seen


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

    usual = np.array([breadth(band) for band in bands.all])
    doubled = np.zeros(len(usual), bool)
    for branch in bands.tubes:
        own = np.array(bands.on(branch), int)
        along = np.array([bands.all[index].along for index in own])
        for index, steps in zip(own, along - along[:, None], strict=True):
            sides = [(way * steps > 0) & (way * steps < LONGEST_OVERLAP) for way in (-1, 1)]
            beside = max(usual[own[side]].min(initial=np.inf) for side in sides)
            is_alone = crowded[bands.all[index].members].mean() < 0.5
            doubled[index] = is_alone and usual[index] > BROADER * beside
    return doubled
