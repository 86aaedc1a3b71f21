"""Following a device through the phases, band by band.

A band is where the scan's slope along its wire is the same as in the phase where it was found. So
the lumen, calcium and neighbouring wire, which pull at it alike in every phase, cancel.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from napari_shapemaps.ct import Region, SmoothedScan
from napari_shapemaps.ct.tracking import steps_around
from napari_shapemaps.device.lines import cross_curvature, tangents_of
from napari_shapemaps.device.model import Device
from napari_shapemaps.device.track.bands import MODES, SHIFT, TURN, WIDEN, Bands
from napari_shapemaps.device.track.coarse_steps import LONGEST_STEP, coarse_steps
from napari_shapemaps.device.track.half_rotation import ArtefactFit, artefact_modes
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.volumes import VolumeSequence

SMOOTHING = 0.6
"""Millimetres. Wider than for tracing, so that wire smeared by motion is met in its middle."""
STIFFNESS = np.r_[[1e-5] * 7, 1e-3, 1e-3, [0.03] * 4]
"""Of each mode, as a share of what the scan says about a shift. Struts barely stretch or bend."""
SPIN_STIFFNESS = 0.05
"""Likewise of a turn about the band's own axis, which a hoop does not show at all."""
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

    def __init__(self, bands: Bands, scan: SmoothedScan) -> None:
        device, region = bands.device, scan.region
        super().__init__(bands, np.concatenate([band.members[::2] for band in bands.all]))
        self.tangents = np.concatenate([*map(tangents_of, device.wires)])[self.indices]
        _, self.slopes, hessians = scan.at(self.points)
        strength = np.maximum(cross_curvature(hessians, self.tangents), 1)
        usual = np.array([np.median(part) for part in np.split(strength, self.starts[1:])])
        # Markers are far brighter than wire and streak, so they count as wire and no more.
        self.weights = np.minimum(usual[self.band] / strength, 1) ** 2
        self.weights *= 1e-3 + (region.room(region.to_index(self.points)) > 1.5)
        along = np.einsum("ni,nik->nk", self.tangents, self.modes)
        self.across = self.modes - self.tangents[..., None] * along[:, None]
        self.weighted = weighted = self.across * (self.weights * strength)[:, None, None]
        normal = self.sums(weighted.transpose(0, 2, 1) @ self.across)
        self.strength = self.sums(self.weights * strength)
        stiffness = np.tile(np.diag(STIFFNESS), (len(normal), 1, 1))
        axes = np.array([band.shape.axis for band in bands.all])
        stiffness[:, TURN, TURN] += SPIN_STIFFNESS * axes[:, :, None] * axes[:, None]
        self.stiffness = self.strength[:, None, None] * stiffness
        self.compliance = np.linalg.inv(normal + self.stiffness)
        self.artefacts = artefact_modes(self.tangents)
        self.overlap = self.sums(weighted.mT @ self.artefacts)
        alone = self.sums(
            self.artefacts.mT * (self.weights * strength)[:, None, None] @ self.artefacts
        )
        mimicry = self.compliance @ self.overlap
        self.artefact_fit = ArtefactFit(alone - self.overlap.mT @ mimicry, mimicry)

    def fit(self, scan: SmoothedScan, modes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The modes near `modes` that match the scan.

        With them come their variances, which bands are lost, and the pull of the motion artefact.
        """
        for _ in range(ROUNDS):
            _, slopes, hessians = scan.at(self.moved(modes))
            strength = self.sums(self.weights * cross_curvature(hessians, self.tangents))
            sharpness = np.clip(strength / self.strength, 0.4, 1.5)[:, None]
            misfits = (slopes - self.slopes) * self.weights[:, None]
            forces = np.einsum("nik,ni->nk", self.across, misfits)
            pull = self.sums(forces) / sharpness - np.einsum("bjk,bk->bj", self.stiffness, modes)
            step = np.einsum("bjk,bk->bj", self.compliance, pull)
            modes = modes + step / np.maximum(np.abs(step).max(1, keepdims=True) / scan.width, 1)
            if np.abs(step[:, :7]).max() < 0.004:
                break
        pulls = self.sums(np.einsum("nik,ni->nk", self.artefacts, misfits)) / sharpness
        pulls -= np.einsum("bjk,bj->bk", self.overlap, step)
        forces /= sharpness[self.band]
        variances = self._variances(forces)
        # The artefact will be taken out of the width, so it is no part of the width's scatter.
        sizes = self.artefact_fit.sizes(pulls)
        passed_for = np.einsum("bjk,bk->bj", self.artefact_fit.mimicry, sizes)
        shown = np.einsum("nik,nk->ni", self.artefacts, sizes[self.band])
        shown -= np.einsum("nik,nk->ni", self.across, passed_for[self.band])
        explained = np.einsum("nik,ni->nk", self.weighted, shown)
        variances[:, WIDEN] = self._variances(forces - explained)[:, WIDEN]
        return modes, variances, strength < LOST * self.strength, pulls

    def _variances(self, forces: np.ndarray) -> np.ndarray:
        """Of each band's modes, from what blocks of samples would make of them alone."""
        shifts = np.einsum("njk,nk->nj", self.compliance[self.band], forces)
        blocks = np.union1d(np.arange(0, len(shifts), BLOCK), self.starts)
        squares = np.add.reduceat(shifts, blocks) ** 2
        return np.add.reduceat(squares, np.searchsorted(blocks, self.starts))


def own_phase(volumes: VolumeSequence, device: Device) -> SmoothedScan:
    """The phase in which the device was found, as far around it as it may move."""
    if device.phase >= volumes.n_phases or not volumes.holds_most(device.points):
        raise InputError("The device does not lie in this scan. Find it again in this one.")
    whole = Region.whole(volumes)
    region = whole.around(device.points, 1.2 * LONGEST_STEP / whole.voxel_width)
    return SmoothedScan.read(region, device.phase)


def follow_bands(
    own: SmoothedScan,
    bands: Bands,
    phases: Iterable[int] | None = None,
    progress: Progress = silent,
) -> BandMotion:
    """Where each band is in all phases, or in those on the way to `phases`, from `own_phase`."""
    device, region, volumes = bands.device, own.region, own.region.volumes
    modes = np.zeros((volumes.n_phases, len(bands.all), MODES))
    variances, lost = np.zeros(modes.shape), np.zeros(modes.shape[:2], bool)
    wanted = range(volumes.n_phases) if phases is None else list(phases)
    ways = [range(device.phase + 1, max(wanted) + 1), range(device.phase - 1, min(wanted) - 1, -1)]
    if not any(ways):
        return BandMotion(bands, modes, variances, lost)
    template = _Template(bands, replace(own, smoothing=SMOOTHING))
    chains = [bands.on(branch) for branch in bands.tubes]
    pulls = np.zeros((*lost.shape, 6))
    steps = [(phase - way.step, phase) for way in ways for phase in way]
    for done, (before, phase) in enumerate(steps):
        progress(done / len(steps), "Following the device")
        scan, guess = SmoothedScan.read(region, phase, SMOOTHING), modes[before].copy()
        guess[:, SHIFT] += coarse_steps(
            scan, np.split(template.moved(guess), template.starts[1:]), chains
        )
        modes[phase], variances[phase], lost[phase], pulls[phase] = template.fit(scan, guess)
    # The device's own phase has no misfit to itself, but is as noisy as the best of the others.
    variances[device.phase] = variances[[phase for _, phase in steps]].min(0) / 2
    if phases is None and volumes.n_phases > 2:
        noise = (variances / np.einsum("bii->bi", template.compliance))[..., SHIFT].mean(-1)
        speeds = steps_around(modes[..., SHIFT], volumes.ordering == "cycle").mean(0)
        false = template.artefact_fit.false_modes(pulls - pulls.mean(0), noise, speeds)
        # The shift is left: at the turning points, which set the amplitude, the path is unsure.
        modes[..., WIDEN:] -= false[..., WIDEN:]
        variances[..., WIDEN] += false[..., WIDEN] ** 2 / 2
    return BandMotion(bands, modes, variances, lost)
