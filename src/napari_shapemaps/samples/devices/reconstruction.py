"""What a CT scanner adds: metal as filtered back-projection shows it, stair steps and noise.

Each view of the half rotation sees the metal at another moment, which gives moving wire its tails.
"""

import math

import numpy as np
from scipy import fft, linalg

from napari_shapemaps.compiling import compiled
from napari_shapemaps.samples.devices.choices import Scanner
from napari_shapemaps.samples.devices.tissue import VoxelGrid

STREAK_REACH = 11.0
"""Millimetres around the metal in which it is reconstructed. Streaks fade out towards there."""
HARDENING = 1 / 90_000
"""The share of a ray's attenuation that is lost, for each HU mm of it."""
SLICE_STEPS = 64
"""Positions within a slice for which the slice profile is tabulated."""


def point_spread(blur: float, spacing: np.ndarray) -> np.ndarray:
    """Along x, y and z, as standard deviations. Thick slices add to the kernel's `blur`."""
    return np.array([blur, blur, max(blur, 0.5 * spacing[2])])


def as_stored(volume: np.ndarray) -> np.ndarray:
    """Rounded and clipped to a scanner's 12 bits, in place."""
    return np.rint(volume.clip(-1024, 3071, out=volume), out=volume)


def add_metal(
    volume: np.ndarray,
    grid: VoxelGrid,
    moments: np.ndarray,
    masses: np.ndarray,
    first_angle: float,
    streaks: float,
) -> None:
    """Add points of `masses` HU mm³, which pass through `moments` (moment, point, 3) meanwhile."""
    low, high = moments.min((0, 1)), moments.max((0, 1))
    reach = np.array([STREAK_REACH, STREAK_REACH, 4 * grid.blur[2]])
    start, stop = grid.box(low - reach, high + reach)
    if (stop <= start).any():
        return
    middle, pitch = (low + high) / 2, 1.05 * grid.blur[0]
    x, y = (grid.origin[a] + grid.spacing[a] * np.arange(start[a], stop[a]) for a in range(2))
    bins = int(np.linalg.norm((high - low + 2 * reach)[:2]) / pitch) + 4
    angles = first_angle + np.linspace(0, np.pi, max(bins * 3 // 5, 72), endpoint=False)
    rays = np.c_[np.cos(angles), np.sin(angles)] / pitch

    taps = math.ceil(3.5 * grid.blur[2] / grid.spacing[2])
    offsets = np.arange(1 - taps, taps + 1) - np.linspace(0, 1, SLICE_STEPS + 1)[:, None]
    profile = np.exp(-0.5 * (offsets * grid.spacing[2] / grid.blur[2]) ** 2)
    profile /= math.sqrt(2 * np.pi) * grid.blur[2] * pitch
    local = moments - [*middle[:2], grid.origin[2] + grid.spacing[2] * start[2]]
    local[..., 2] /= grid.spacing[2]
    views = np.zeros((len(rays), bins, stop[2] - start[2]), np.float32)
    _project(views, rays, local, masses, profile, HARDENING * streaks)

    # Sharing between two bins blurs once on the way in and once on the way out.
    blur = math.sqrt(grid.blur[0] ** 2 - pitch**2 / 3)
    frequency = fft.rfftfreq(16 * bins, pitch)
    ramp = fft.irfft(frequency * np.exp(-2 * (np.pi * blur * frequency) ** 2))[:bins]
    views = linalg.toeplitz(ramp * np.pi / len(rays)).astype(np.float32) @ views
    fade_x, fade_y = (
        np.clip(2 * (1 - np.maximum(low[a] - at, at - high[a]) / STREAK_REACH), 0, 1)
        for a, at in enumerate((x, y))
    )
    fade = np.outer(fade_y, fade_x)
    _back_project(volume, start, views, rays, x - middle[0], y - middle[1], fade)


@compiled(fastmath=True)
def _project(
    views: np.ndarray,
    rays: np.ndarray,
    moments: np.ndarray,
    masses: np.ndarray,
    profile: np.ndarray,
    hardening: float,
) -> None:
    count, bins, slices = views.shape
    taps = profile.shape[1]
    for view in range(count):
        time = (view + 0.5) / count * (len(moments) - 1)
        before, after = moments[int(time)], moments[min(int(time) + 1, len(moments) - 1)]
        late, seen = time - int(time), views[view]
        for point in range(len(masses)):
            x = before[point, 0] + late * (after[point, 0] - before[point, 0])
            y = before[point, 1] + late * (after[point, 1] - before[point, 1])
            z = before[point, 2] + late * (after[point, 2] - before[point, 2])
            across = x * rays[view, 0] + y * rays[view, 1] + bins / 2
            left, below = int(across), math.floor(z)
            right_mass = masses[point] * (across - left)
            step, first = int((z - below) * SLICE_STEPS + 0.5), below + 1 - taps // 2
            for tap in range(max(-first, 0), min(taps, slices - first)):
                seen[left, first + tap] += (masses[point] - right_mass) * profile[step, tap]
                seen[left + 1, first + tap] += right_mass * profile[step, tap]
        for left in range(bins):
            for level in range(slices):
                seen[left, level] /= np.float32(1) + np.float32(hardening) * seen[left, level]


@compiled(fastmath=True)
def _back_project(
    volume: np.ndarray,
    start: np.ndarray,
    views: np.ndarray,
    rays: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    fade: np.ndarray,
) -> None:
    count, bins, slices = views.shape
    row = np.empty((len(x), slices), np.float32)
    for j in range(len(y)):
        row[:] = 0
        for view in range(count):
            for i in range(len(x)):
                across = x[i] * rays[view, 0] + y[j] * rays[view, 1] + bins / 2
                left = np.uint64(across)
                right, share = left + np.uint64(1), np.float32(across - left)
                for k in range(slices):
                    value = views[view, left, k]
                    row[i, k] += value + share * (views[view, right, k] - value)
        for k in range(slices):
            for i in range(len(x)):
                volume[start[2] + k, start[1] + j, start[0] + i] += fade[j, i] * row[i, k]


class StairSteps:
    """Slabs along z from the first slice on, each taken in a heartbeat of its own."""

    def __init__(self, grid: VoxelGrid, scanner: Scanner, rng: np.random.Generator) -> None:
        self.borders = np.empty(0)
        strength = place = 0.0
        if scanner.slab:
            height = grid.spacing[2] * grid.size[2]
            self.borders = grid.origin[2] + np.arange(scanner.slab, height, scanner.slab)
            strength, place = scanner.beat_spread
        self.gains = rng.normal(0, strength, (len(self.borders) + 1, 1))
        self.shifts = rng.normal(0, place, (len(self.borders) + 1, 3))

    def seen(self, points: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Where the scan shows `points` (..., point, 3) of the average beat, about their `mean`."""
        slabs = np.searchsorted(self.borders, mean[:, 2])
        return points + self.gains[slabs] * (points - mean) + self.shifts[slabs]


class Noise:
    """The noise of filtered back-projection: little at low frequencies, and streaky sideways."""

    def __init__(self, grid: VoxelGrid) -> None:
        self.size = grid.size[::-1]
        self.padded = [fft.next_fast_len(int(length), True) for length in self.size]
        z = fft.fftfreq(self.padded[0], grid.spacing[2])[:, None, None]
        y = fft.fftfreq(self.padded[1], grid.spacing[1])[:, None]
        x = fft.rfftfreq(self.padded[2], grid.spacing[0])
        radial = np.hypot(x, y) + 1e-9
        # Rays from side to side cross the most tissue.
        in_plane = np.sqrt(radial) * (1 + 0.8 * (y / radial) ** 4)
        in_plane *= np.exp(-2 * (np.pi * 0.85 * grid.blur[0] * radial) ** 2)
        through = np.exp(-2 * (np.pi * 0.75 * grid.blur[2] * z) ** 2)
        self.spectrum = in_plane.astype(np.float32) * through.astype(np.float32)

    def draw(self, rng: np.random.Generator, spread: float) -> np.ndarray:
        parts = rng.random((*self.spectrum.shape, 2), np.float32)
        parts -= 0.5
        waves = parts.view(np.complex64)[..., 0]
        waves *= self.spectrum
        noise = fft.irfftn(waves, self.padded, overwrite_x=True)[tuple(map(slice, self.size))]
        noise *= spread / noise[::2, ::2, ::2].std()
        return noise
