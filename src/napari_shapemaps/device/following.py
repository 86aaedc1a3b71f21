"""Following a device through the phases, band by band.

A band is where the scan's slope along its wire is the same as in the phase where it was found. So
the lumen, calcium and neighbouring wire, which pull at it alike in every phase, cancel.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numba import njit
from scipy.spatial.transform import Rotation

from napari_shapemaps.ct import Region, SmoothedScan
from napari_shapemaps.device.bands import MODES, SHIFT, TURN, Bands
from napari_shapemaps.device.lines import tangents_of
from napari_shapemaps.device.wire import cross_curvature
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.volumes import VolumeSequence

SMOOTHING = 0.6
"""Millimetres. Wider than for tracing, so that wire smeared by motion is met in its middle."""
LONGEST_STEP = 10.0
"""Millimetres that the device may move from one phase to the next."""
APART = 2.2
"""Millimetres by which the steps of two neighbouring bands may differ."""
BRIGHTEST = 3071
"""Hounsfield units. On an extended scale, one marker would otherwise outweigh all the wire."""
ROUNDS = 6
BLOCK = 4
"""Neighbouring samples whose errors are not taken as independent."""
LOST = 0.15
"""Of a band's strength where it was found: below this, it is not there."""


@dataclass(frozen=True, eq=False)
class BandMotion:
    bands: Bands
    modes: np.ndarray
    """(phase, band, mode), in millimetres from the device's own phase."""
    variances: np.ndarray
    """Of `modes`, from the scatter of the wire about the fit."""
    lost: np.ndarray
    """(phase, band)"""

    def turns(self) -> Rotation:
        """Of each band in each phase, flattened."""
        radii = np.array([band.shape.radius for band in self.bands.all])
        return Rotation.from_rotvec((self.modes[..., TURN] / radii[:, None]).reshape(-1, 3))

    def points(self) -> np.ndarray:
        """(phase, point, 3): the device's points in every phase."""
        band = self.bands.of_points
        samples = _Samples(self.bands, np.argsort(band, kind="stable"))
        moved = np.empty((len(self.modes), len(band), 3))
        moved[:, samples.indices] = [samples.moved(modes) for modes in self.modes]
        return moved


class _Samples:
    """Some of the device's points, sorted by band."""

    def __init__(self, bands: Bands, indices: np.ndarray) -> None:
        self.indices, self.points = indices, bands.device.points[indices]
        self.band = bands.of_points[indices]
        self.starts = np.searchsorted(self.band, np.arange(len(bands.all)))
        parts = zip(bands.all, np.split(self.points, self.starts[1:]), strict=True)
        self.modes = np.concatenate([band.modes(points) for band, points in parts])
        self.radii = np.array([band.shape.radius for band in bands.all])

    def moved(self, modes: np.ndarray) -> np.ndarray:
        own = modes[self.band]
        swing = np.einsum("nik,nk->ni", self.modes[..., TURN], own[:, TURN])
        # Without its second-order term, a turn would pass for a change of width.
        arc = np.cross(own[:, TURN] / self.radii[self.band, None], swing) / 2
        return self.points + np.einsum("nik,nk->ni", self.modes, own) + arc

    def sums(self, rows: np.ndarray) -> np.ndarray:
        return np.add.reduceat(rows, self.starts)


class _Template(_Samples):
    """The samples as they look in the device's own phase."""

    def __init__(self, bands: Bands, region: Region) -> None:
        device = bands.device
        super().__init__(bands, np.concatenate([band.members[::2] for band in bands.all]))
        self.tangents = np.concatenate([*map(tangents_of, device.wires)])[self.indices]
        _, self.slopes, hessians = SmoothedScan.read(region, device.phase, SMOOTHING).at(
            self.points
        )
        strength = np.maximum(cross_curvature(hessians, self.tangents), 1)
        usual = np.array([np.median(part) for part in np.split(strength, self.starts[1:])])
        # Markers are far brighter than wire and streak, so they count as wire and no more.
        self.weights = np.minimum(usual[self.band] / strength, 1) ** 2
        self.weights *= 1e-3 + (region.room(region.to_index(self.points)) > 1.5)
        along = np.einsum("ni,nik->nk", self.tangents, self.modes)
        self.across = self.modes - self.tangents[..., None] * along[:, None]
        weighted = self.across * (self.weights * strength)[:, None, None]
        normal = self.sums(weighted.transpose(0, 2, 1) @ self.across)
        self.strength = self.sums(self.weights * strength)
        # A hoop's turn about its own axis cannot be seen, nor its stretch.
        self.stiffness = np.r_[[1e-5] * 3, [2e-4] * 3, 1e-5, 1e-3, 1e-3, [3e-3] * 4]
        self.stiffness = self.strength[:, None] * self.stiffness
        self.compliance = np.linalg.inv(normal + self.stiffness[..., None] * np.eye(MODES))

    def fit(self, scan: SmoothedScan, modes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The modes near `modes` that match the scan, their variances, and which bands are lost."""
        for _ in range(ROUNDS):
            _, slopes, hessians = scan.at(self.moved(modes))
            strength = self.sums(self.weights * cross_curvature(hessians, self.tangents))
            sharpness = np.clip(strength / self.strength, 0.4, 1.5)[:, None]
            forces = np.einsum("nik,ni->nk", self.across, slopes - self.slopes)
            forces *= self.weights[:, None]
            pull = self.sums(forces) / sharpness - self.stiffness * modes
            step = np.einsum("bjk,bk->bj", self.compliance, pull)
            modes = modes + step / np.maximum(np.abs(step).max(1, keepdims=True) / scan.width, 1)
            if np.abs(step[:, :7]).max() < 0.004:
                break
        shifts = np.einsum("njk,nk->nj", self.compliance[self.band], forces) / sharpness[self.band]
        blocks = np.union1d(np.arange(0, len(shifts), BLOCK), self.starts)
        squares = np.add.reduceat(shifts, blocks) ** 2
        variances = np.add.reduceat(squares, np.searchsorted(blocks, self.starts))
        return modes, variances, strength < LOST * self.strength


def follow_bands(
    volumes: VolumeSequence,
    bands: Bands,
    phases: Iterable[int] | None = None,
    progress: Progress = silent,
) -> BandMotion:
    """Where each band is in all phases, or in those on the way to `phases`."""
    device = bands.device
    if device.phase >= volumes.n_phases or not volumes.holds_most(device.points):
        raise InputError("The device does not lie in this scan. Find it again in this one.")
    modes = np.zeros((volumes.n_phases, len(bands.all), MODES))
    variances, lost = np.zeros(modes.shape), np.zeros(modes.shape[:2], bool)
    wanted = range(volumes.n_phases) if phases is None else list(phases)
    ways = [range(device.phase + 1, max(wanted) + 1), range(device.phase - 1, min(wanted) - 1, -1)]
    if not any(ways):
        return BandMotion(bands, modes, variances, lost)
    whole = Region.whole(volumes)
    region = whole.around(device.points, 1.2 * LONGEST_STEP / whole.voxel_width)
    template = _Template(bands, region)
    steps = [(phase - way.step, phase) for way in ways for phase in way]
    for done, (before, phase) in enumerate(steps):
        progress(done / len(steps), "Following the device")
        scan, guess = SmoothedScan.read(region, phase, SMOOTHING), modes[before].copy()
        guess[:, SHIFT] += _coarse_steps(scan, bands, template, guess)
        modes[phase], variances[phase], lost[phase] = template.fit(scan, guess)
    # The device's own phase has no misfit to itself, but is as noisy as the best of the others.
    variances[device.phase] = variances[[phase for _, phase in steps]].min(0) / 2
    return BandMotion(bands, modes, variances, lost)


def _coarse_steps(
    scan: SmoothedScan, bands: Bands, template: _Template, modes: np.ndarray
) -> np.ndarray:
    """Each band's step to within a voxel or so.

    Rings look alike, so no ring is searched for alone. The whole device moves first, which only
    the true step fits from end to end, and each band then stays near its neighbour's step.
    """
    indices = scan.region.to_index(template.moved(modes))
    spacing = scan.region.volumes.spacing[::-1]

    def best(points: np.ndarray, around: np.ndarray, reach: float) -> tuple[np.ndarray, float]:
        stride = np.maximum(np.round(scan.width / spacing), 1)
        cells = np.ascontiguousarray((points + around).round().astype(np.int64))
        limits = np.ceil(reach / spacing / stride).astype(np.int64)
        sums = _shifted_sums(scan.image, cells, limits, stride.astype(np.int64))
        peak = np.array(np.unravel_index(sums.argmax(), sums.shape))
        return around + (peak - limits) * stride, sums.max() / len(points)

    common, _ = best(indices[:: 1 + len(indices) // 250], np.zeros(3), LONGEST_STEP)
    parts = [part[:: 1 + len(part) // 70] for part in np.split(indices, template.starts[1:])]
    steps = np.zeros((len(parts), 3))
    for branch in bands.tubes:
        order = bands.on(branch)
        if not order:
            continue
        first = int(np.argmax([best(parts[band], common, 0)[1] for band in order]))
        steps[order[first]] = best(parts[order[first]], common, APART)[0]
        for run in (order[first:], order[first::-1]):
            for before, band in pairwise(run):
                steps[band] = best(parts[band], steps[before], APART)[0]
    return steps @ np.linalg.inv(scan.to_voxels).T


@njit(cache=True, nogil=True)
def _shifted_sums(
    image: np.ndarray, cells: np.ndarray, limits: np.ndarray, stride: np.ndarray
) -> np.ndarray:
    """The sum of the image over `cells`, for each shift of up to `limits` strides."""
    sums = np.zeros((2 * limits[0] + 1, 2 * limits[1] + 1, 2 * limits[2] + 1), np.int64)
    for cell in cells:
        for i in range(sums.shape[0]):
            z = min(max(cell[0] + (i - limits[0]) * stride[0], 0), image.shape[0] - 1)
            for j in range(sums.shape[1]):
                y = min(max(cell[1] + (j - limits[1]) * stride[1], 0), image.shape[1] - 1)
                for k in range(sums.shape[2]):
                    x = min(max(cell[2] + (k - limits[2]) * stride[2], 0), image.shape[2] - 1)
                    sums[i, j, k] += min(image[z, y, x], BRIGHTEST)
    return sums
