"""Rings that each move on their own, in a CT without artefacts or as landmarks alone.

This is the case that motion segments should separate exactly. For a realistic one, see `devices`.
"""

from dataclasses import dataclass

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.progress import Progress, map_in_threads, silent
from napari_shapemaps.samples.graft import RING_RADIUS, Graft, centreline, nearest_length
from napari_shapemaps.samples.heartbeats import in_cycle
from napari_shapemaps.samples.thorax import MUSCLE, SPINE, Axes, spine_points, thorax
from napari_shapemaps.volumes import VolumeSequence

BONE_LANDMARKS = 50
"""How many to detect on the phantom's spine, as its static reference."""
CONTRAST = 320.0
"""Hounsfield units of the blood."""
METAL = 2100.0
"""Hounsfield units that a strut adds along its axis."""
BLUR = 0.55
"""The scanner's point spread, as a standard deviation in millimetres."""
POINTS_PER_RING = 720


@dataclass(frozen=True, eq=False)
class Phantom:
    """A synthetic gated CT and the truth about it."""

    volumes: VolumeSequence
    landmarks: LandmarkSequence
    """With true `labels`: the rings from 1 in flow order, then the spine."""
    wire: LandmarkSequence
    """The exact course of the wire, densely sampled and labelled by ring."""


def stent_landmarks(
    seed: int = 0,
    noise: float = 0.1,
    count: int = 451,
    *,
    phases: int = 8,
    rings: int = 8,
    spine: bool = True,
    motion: float = 1.0,
) -> LandmarkSequence:
    """Landmarks on rings that each move on their own, and on a still spine.

    Parameters
    ----------
    seed
        Decides the motion and the noise.
    noise
        The error of each coordinate, as a standard deviation in millimetres.
    count, phases, rings
        How many landmarks, phases and rings there are.
    spine
        Whether the spine has its share of the landmarks.
    motion
        Scales all movement. At 1 the wire travels two to three millimetres.

    Returns
    -------
    LandmarkSequence
        Its `labels` are the rings from 1 in flow order, then the spine.
    """
    rng = np.random.default_rng(seed)
    return _landmarks(rng, _graft(rng, phases, rings, motion), count, noise, spine)


def stent_phantom(
    seed: int = 0,
    *,
    phases: int = 8,
    rings: int = 8,
    spine: bool = True,
    motion: float = 1.0,
    count: int = 451,
    noise: float = 0.1,
    noise_hu: float = 20.0,
    spacing: tuple[float, float, float] = (0.7, 0.7, 0.9),
    progress: Progress = silent,
) -> Phantom:
    """A gated CT of the stent of `stent_landmarks`. Fewer `rings` and no `spine` make it small.

    Parameters
    ----------
    seed, phases, rings, spine, motion, count, noise
        As for `stent_landmarks`.
    noise_hu
        The noise of the voxels.
    spacing
        The sides of a voxel along x, y and z, in millimetres.
    progress
        Hears how far the work is, and can cancel it.

    Returns
    -------
    Phantom
        The `volumes`, the `landmarks`, and the exact course of the `wire`.
    """
    rng = np.random.default_rng(seed)
    graft = _graft(rng, phases, rings, motion)
    landmarks = _landmarks(rng, graft, count, noise, spine)
    ring, step = np.divmod(np.arange(rings * POINTS_PER_RING), POINTS_PER_RING)
    wire = in_cycle(graft.wire(ring, 2 * np.pi * step / POINTS_PER_RING), ring + 1)

    affine, axes = _grid(wire.coords.reshape(-1, 3), np.array(spacing, dtype=float), spine)
    still = thorax(axes, np.diag(affine)[:3], rng, spine)
    aorta = _Aorta(axes, graft)
    voxels = np.empty((phases, *still.shape), np.int16)
    noises = rng.spawn(phases)

    def render(phase: int) -> None:
        volume = still.copy()
        aorta.draw(volume, phase)
        _draw_wire(volume, wire.coords[phase].reshape(rings, -1, 3), affine)
        volume += noise_hu * noises[phase].standard_normal(volume.shape, dtype=np.float32)
        voxels[phase] = np.clip(volume, -1024, 3071, out=volume).round()

    map_in_threads(render, range(phases), progress, "Making the phantom")
    volumes = VolumeSequence(
        voxels, affine, landmarks.example_names, "as generated", "CT", notes=landmarks.notes
    )
    return Phantom(volumes, landmarks, wire)


def _graft(rng: np.random.Generator, phases: int, rings: int, motion: float) -> Graft:
    if phases < 1 or rings < 1:
        raise InputError("A stent needs at least one phase and one ring.")
    return Graft.random(rng, phases, rings, motion)


def _landmarks(
    rng: np.random.Generator, graft: Graft, count: int, noise: float, spine: bool
) -> LandmarkSequence:
    phases, rings = graft.swell.shape
    segments = rings + spine
    if count < segments:
        raise InputError(f"{segments} segments need at least {segments} landmarks, not {count}.")
    segment = np.arange(count) * segments // count
    ring = segment[segment < rings]
    place = np.arange(len(ring)) - np.searchsorted(ring, ring) + rng.uniform(0, 0.8, len(ring))
    coords = np.empty((phases, count, 3))
    coords[:, : len(ring)] = graft.wire(ring, 2 * np.pi * place / np.bincount(ring)[ring])
    coords[:, len(ring) :] = spine_points(rng, count - len(ring))
    return in_cycle(coords + rng.normal(0, noise, coords.shape), segment + 1)


def _grid(wire: np.ndarray, spacing: np.ndarray, spine: bool) -> tuple[np.ndarray, Axes]:
    """A field of view around the wire, and wider with the spine."""
    low, high = wire.min(0) - 10, wire.max(0) + 10
    if spine:
        low = np.minimum(low, SPINE - np.array([56, 114, 42]))
        high = np.maximum(high, SPINE + np.array([76, 48, 42]))
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = low = low.round(1)
    x, y, z = (np.arange(*span).astype(np.float32) for span in zip(low, high, spacing, strict=True))
    return affine, (x[None, None], y[None, :, None], z[:, None, None])


class _Aorta:
    """A contrast-filled tube whose wall follows the rings."""

    def __init__(self, axes: Axes, graft: Graft) -> None:
        points = np.stack(np.broadcast_arrays(*(axis[::4, ::4, ::4] for axis in axes)), -1)
        near = np.linalg.norm(points - centreline(nearest_length(points))[0], axis=-1)
        blocks = np.kron(near < RING_RADIUS + 10, np.ones((4, 4, 4), bool))
        x, y, z = (axis.ravel() for axis in axes)
        self.voxels = np.nonzero(blocks[: len(z), : len(y), : len(x)])
        points = np.c_[x[self.voxels[2]], y[self.voxels[1]], z[self.voxels[0]]]
        self.graft, self.length = graft, nearest_length(points)
        self.offsets = points - centreline(self.length)[0]
        self.radius = np.linalg.norm(self.offsets, axis=1)

    def draw(self, volume: np.ndarray, phase: int) -> None:
        moves = (*self.graft.shift[phase].T, self.graft.swell[phase])
        *shift, swell = (np.interp(self.length, self.graft.lengths, move) for move in moves)
        push = np.einsum("nd,dn->n", self.offsets, shift) / np.maximum(self.radius, 1)
        depth = self.radius - push - swell - RING_RADIUS
        values = volume[self.voxels]
        for edge, value in ((2.5, MUSCLE), (-0.3, CONTRAST)):
            values += (value - values) * (0.5 - np.tanh((depth - edge) / (1.3 * BLUR)) / 2)
        volume[self.voxels] = values


def _draw_wire(volume: np.ndarray, rings: np.ndarray, affine: np.ndarray) -> None:
    """Add closed wires (ring, point, 3), each point as the scanner's blur of its bit of wire."""
    spacing = np.diag(affine)[:3]
    length = np.linalg.norm(np.roll(rings, 1, 1) - np.roll(rings, -1, 1), axis=-1).ravel() / 2
    at = (rings.reshape(-1, 3) - affine[:3, 3]) / spacing
    cells, weights = [], []
    for index, step in zip(at.T, spacing, strict=True):
        blur = max(BLUR, 0.5 * step)  # thick slices average over their thickness
        reach = int(np.ceil(3.5 * blur / step))
        cells.append(index.round().astype(int)[:, None] + np.arange(-reach, reach + 1))
        weights.append(np.exp(-0.5 * ((cells[-1] - index[:, None]) * step / blur) ** 2) / blur)
    mass = METAL * BLUR**2 / np.sqrt(2 * np.pi) * length
    x, y, z = cells
    flat = np.ravel_multi_index(
        (z[:, :, None, None], y[:, None, :, None], x[:, None, None]), volume.shape, mode="clip"
    )
    added = np.einsum("n,nx,ny,nz->nzyx", mass, *weights, optimize=True).astype(np.float32)
    np.add.at(volume.reshape(-1), flat.ravel(), added.ravel())
