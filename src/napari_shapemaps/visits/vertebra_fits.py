"""Where each vertebra of one scan, called the first here, lies in the other."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import least_squares

from napari_shapemaps.ct import values_at
from napari_shapemaps.vectors import moved
from napari_shapemaps.visits.bone_scan import BLUR, BoneScan
from napari_shapemaps.visits.rigid import transform_of
from napari_shapemaps.visits.spine import PITCHES, Spine

RADIUS = 38.0
"""Millimetres about the spine's line that hold a vertebra's body and arch."""
SHELL_SHARE = 0.1
"""Of the voxels within `RADIUS`: those with the brightest detail are taken for the shell."""
OUTLINE_POINTS, DETAIL_POINTS = 400, 2000
LEAST_SEEN = 0.2
"""The share of a vertebra that both scans must show."""
OUTLIER = 0.5
"""Of the spread of a sample's values: a greater difference counts less and less."""
SOFTENING_STEP = 2.0
"""Millimetres over which second derivatives are taken. Blurring adds a multiple of them."""
PRECISION = 0.02
"""Millimetres of step at which a fit stops."""


class BoneSample(NamedTuple):
    """Positions in the first scan, and its values there."""

    points: np.ndarray
    values: np.ndarray
    softening: np.ndarray
    """(point, k): the ways in which `values` change with the kernel and the slice thickness."""


class BoneFit(NamedTuple):
    transform: np.ndarray
    """From the first scan to the later one."""
    correlation: float
    """Multiple: with the sample at its likest sharpness. 0 if they are opposed."""
    seen: float
    """The share of the sample that was compared."""
    centre: np.ndarray
    """Of the bone, in the first scan."""

    def inverted(self) -> Self:
        return self._replace(
            transform=np.linalg.inv(self.transform), centre=moved(self.transform, self.centre)
        )


@dataclass(frozen=True, eq=False)
class VertebraTemplate:
    """Points on and beside the shell of one vertebra in the first scan."""

    centre: np.ndarray
    share: float
    """How much of its body the scan shows."""
    outline: BoneSample
    detail: BoneSample

    @classmethod
    def of(cls, bone: BoneScan, spine: Spine, level: int) -> Self | None:
        """The one above the disc `level`, or None if the scan shows too little of it."""
        rng, discs = np.random.default_rng(level), spine.discs[level : level + 2]
        ends, axes = spine.line[discs], spine.frames[discs, 2]
        if np.ptp(discs) < PITCHES[0]:  # a sliver at the line's end
            return None
        centre, axis = ends.mean(0), axes.mean(0)
        points = centre + rng.uniform(-RADIUS, RADIUS, (12 * DETAIL_POINTS, 3)) * [1, 1, 0.8]
        within = ((points - ends[0]) @ axes[0] > 0) & ((points - ends[1]) @ axes[1] < 0)
        radii = np.linalg.norm(np.cross(points - centre, axis), axis=1)
        points, radii = points[within & (radii < RADIUS)], radii[within & (radii < RADIUS)]
        shown = bone.shows(points)
        if (share := shown[radii < RADIUS / 2].mean()) < LEAST_SEEN:
            return None
        brightness = bone.sample(bone.detail, points[shown])
        shell = points[shown][brightness >= np.quantile(brightness, 1 - SHELL_SHARE)]
        steps = SOFTENING_STEP * bone.grid.affine[:3, :3].T / bone.grid.spacing[:, None]

        def sample(image: np.ndarray, count: int, spread: float) -> BoneSample:
            around = rng.choice(shell, count) + rng.normal(0, spread, (count, 3))
            around = around[bone.shows(around)]
            values = bone.sample(image, around)
            beside = bone.sample(image, around[:, None] + np.r_[steps, -steps])
            x, y, z = (beside[:, :3] + beside[:, 3:]).T - 2 * values
            return BoneSample(around, values, np.c_[x + y, z])

        outline = sample(bone.outline, OUTLINE_POINTS, 1.5 * BLUR)
        return cls(centre, share, outline, sample(bone.detail, DETAIL_POINTS, 0.6 * BLUR))

    def found_in(self, later: BoneScan, start: np.ndarray) -> BoneFit | None:
        """The fit from a transform that is right within a few millimetres, if enough is seen."""
        rough = fit_sample(self.outline, later, later.outline, start)
        fit = rough and fit_sample(self.detail, later, later.detail, rough.transform)
        if fit is None or fit.seen * self.share < LEAST_SEEN:
            return None
        return fit._replace(seen=fit.seen * self.share, centre=self.centre)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(-1, keepdims=True)) / (values.std(-1, keepdims=True) + 1e-3)


def fit_sample(
    sample: BoneSample, later: BoneScan, image: np.ndarray, start: np.ndarray
) -> BoneFit | None:
    """The rigid transform near `start` under which `image` is most like the sample.

    Brightness, contrast and sharpness are fitted too: they differ with the tube voltage and kernel.
    """
    points = moved(start, sample.points)
    shown = later.shows(points)
    if shown.sum() < max(LEAST_SEEN * len(points), 50):
        return None
    points, wanted = points[shown], _standardised(sample.values[shown])
    # Orthogonal to the values and to a constant, so that they cannot simply cancel the sample.
    basis = np.linalg.qr(np.c_[np.ones(len(wanted)), wanted, sample.softening[shown]])[0]
    linear = np.delete(basis, 1, axis=1) * np.sqrt(len(wanted))
    centre, to_index = points.mean(0), later.to_index[:3]
    first = later.sample(image, points)
    mean, spread = first.mean(), first.std() + 1e-3
    # With turns in millimetres at the sample's rim, one tolerance suits every parameter.
    scales = np.repeat([1 / RADIUS, 1], 3)
    nudges = PRECISION * np.r_[np.zeros((1, 3)), to_index[:, :3].T][:, None]

    def values(state: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        indices = moved(to_index @ transform_of(scales * state[:6], centre), points)
        return (values_at(image, indices + offsets) - mean) / spread

    def residuals(state: np.ndarray) -> np.ndarray:
        return state[6] * values(state, nudges[0]) + linear @ state[7:] - wanted

    def jacobian(state: np.ndarray) -> np.ndarray:
        here, *beside = values(state, nudges)
        slopes = state[6] * (beside - here).T / PRECISION
        turning = np.cross(points - centre, slopes) / RADIUS
        return np.column_stack([turning, slopes, here, linear])

    state = least_squares(
        residuals,
        np.r_[np.zeros(6), 1, np.zeros(linear.shape[1])],
        jacobian,
        loss="cauchy",
        f_scale=OUTLIER,
        x_scale=3.0,
        ftol=2e-3,
        max_nfev=12,
    ).x
    transform = transform_of(scales * state[:6], centre) @ start
    _, alike, *softer = _standardised(values(state, nudges[0])) @ basis / np.sqrt(len(wanted))
    correlation = np.linalg.norm([alike, *softer]) * (alike * (basis[:, 1] @ wanted) > 0)
    return BoneFit(transform, float(correlation), shown.mean(), centre)
