"""Telling where a phase does not show the device as the others do."""

from collections.abc import Sequence

import numpy as np

from napari_shapemaps.ct.tracking import steps_around
from napari_shapemaps.cycle import phase_times
from napari_shapemaps.device.track.band_samples import BandSamples
from napari_shapemaps.device.track.bands import SHIFT
from napari_shapemaps.device.track.registering_bands import Sighting
from napari_shapemaps.measures import amplitude
from napari_shapemaps.vectors import dot, lengths
from napari_shapemaps.volumes import VolumeSequence
from napari_shapemaps.wording import listed

LOST = 0.15
"""Of a band's usual sharpness: below this, it is not there."""
BLURRED = 0.75
"""Of the sharpness that its speed leaves a phase. Blur lets the lumen draw wire inwards."""
LONGEST_EXPOSURE = 0.25
"""The share of a heartbeat that half a rotation takes, at most."""
NOISIER = 2.2
"""Times the noise of the noisier neighbouring phase. Dose modulation holds for several phases."""
TORN = 4.0
"""Times the scatter that a band's own habit and the phase's noise lead one to expect."""
SPIKE = 0.15
"""The share of a cycle between phases at which systole alone can lie as far off the line between
its neighbours as the rest of the path is wide. That distance goes with the square of the gap."""
TEAR = 0.8
"""Millimetres that a band may jump against its neighbour for one phase, as at a stair step."""
FEWEST_PHASES = 6
"""With fewer, any one phase may be the only one in systole."""
HARMLESS = 0.1
"""Of the blur's width and the band's step to the next phase: a smaller error spoils no figure."""


def damaged_bands(
    volumes: VolumeSequence, samples: BandSamples, seen: Sighting, width: float
) -> tuple[np.ndarray, list[str]]:
    """Which bands (phase, band) to leave out, and the reasons in words."""
    closed, shifts = volumes.ordering == "cycle", seen.modes[..., SHIFT]
    noise = samples.noise(samples.scatter(seen.misses - np.median(seen.misses, 0)))
    sharpness = seen.sharpness / np.median(seen.sharpness, 0).clip(1e-3)
    lost = np.zeros(sharpness.shape, bool)
    notes, own = [], samples.bands.device.phase

    def leave_out(where: np.ndarray, reason: str) -> None:
        new = np.broadcast_to(where, lost.shape) & ~lost
        for whole in (True, False):
            phases = np.flatnonzero(new.any(1) & ~lost.any(1) & (new.all(1) == whole))
            if len(phases):
                notes.append(_note(volumes.phases, phases, reason, whole))
        lost[new] = True

    def known(values: np.ndarray) -> np.ndarray:
        return np.where(lost.reshape(lost.shape + (1,) * (values.ndim - 2)), np.nan, values)

    leave_out(samples.sums(seen.blank & ~seen.blank[own], axis=1) > 0, "the image is blank")
    leave_out(np.minimum(sharpness, seen.sharpness) < LOST, "the device does not show")
    for copy, original in _copies(seen.values, shifts, closed):
        where = np.arange(len(lost))[:, None] == copy
        leave_out(where, f"it repeats phase {volumes.phases[original]}")
    if len(lost) >= FEWEST_PHASES:
        errors = np.sqrt(noise * np.einsum("bii->b", samples.inverse[:, SHIFT, SHIFT]))
        # Where a part of the image has moved, the bands beside it are torn.
        bands, (first, second) = samples.bands, samples.bands.neighbours
        jumps = _spikes(known(shifts), 4 * errors, volumes)
        beside = np.zeros_like(jumps)
        beside[:, first] = jumps[:, second]
        beside[:, second] |= jumps[:, first]
        leave_out(jumps | beside, "the device jumps out of its path")
        between = known(shifts)[:, first] - known(shifts)[:, second]
        tears = _spikes(between, TEAR + 4 * (errors[:, first] + errors[:, second]), volumes)
        names = np.array([band.branch for band in bands.all])
        leave_out(tears @ (names[first, None] == names), "a part of the image is out of place")
        blurred = _blurred(known(sharpness), known(shifts), seen.grain, width, closed)
        leave_out(blurred, "the image is blurred")
        around = np.maximum(np.roll(seen.grain, 1), np.roll(seen.grain, -1))
        noisy = seen.grain > NOISIER * np.maximum(around, np.median(seen.grain))
        leave_out(noisy[:, None], "the image is much noisier than the others")
        expected = np.fmax(_typical(known(noise) / np.median(noise, 0)), 1) * np.median(noise, 0)
        speed = lengths(steps_around(known(shifts), closed)).max(0)
        torn = (noise > TORN**2 * expected) & (errors > HARMLESS * (width + speed))
        leave_out(torn, "the wire is distorted")
    lost[own] &= ~lost.all(0)
    return lost, notes


def _note(names: Sequence[str], phases: np.ndarray, reason: str, whole: bool) -> str:
    which = f"phase{'s' * (len(phases) > 1)} {listed([names[phase] for phase in phases], 10)}"
    return f"The measures leave out {'' if whole else 'a part of '}{which}, because {reason}."


def _typical(values: np.ndarray) -> np.ndarray:
    """(phase, 1): the median over the bands that are known."""
    return np.ma.median(np.ma.masked_invalid(values), axis=1, keepdims=True).filled(np.nan)


def _copies(values: np.ndarray, shifts: np.ndarray, closed: bool) -> list[tuple[int, int]]:
    """Of two phases that are the same, the one that fits its neighbours worse is the copy."""
    before, after = steps_around(shifts, closed)
    roughness = lengths(after - before).mean(1)
    order = np.argsort(roughness, kind="stable")
    pairs = []
    for rank, phase in enumerate(order):
        same = [other for other in order[:rank] if np.array_equal(values[phase], values[other])]
        pairs += [(phase, other) for other in same[:1]]
    return pairs


def _spikes(shifts: np.ndarray, slack: np.ndarray, volumes: VolumeSequence) -> np.ndarray:
    """(phase, band): further off the line between its neighbours than a heartbeat and `slack`."""
    before, after = steps_around(shifts, volumes.ordering == "cycle")
    times = phase_times(volumes.phases)
    gaps = (np.roll(times, -1) - times) % 1
    chord = before + after
    share = (dot(before, chord) / (dot(chord, chord) + 1e-12)).clip(0, 1)
    off = lengths(before - share[..., None] * chord) - slack
    without = np.where(np.eye(len(shifts), dtype=bool)[..., None, None], np.nan, shifts[:, None])
    others = amplitude(without.reshape(len(shifts), -1, 3)).reshape(off.shape)
    ratios = off / ((gaps * np.roll(gaps, 1))[:, None] / SPIKE**2 * others + 1e-9)
    whole = _typical(ratios) > 1
    # The neighbours of a spike are off their lines too, but less so.
    highest = (off >= np.roll(off, 1, 0)) & (off >= np.roll(off, -1, 0))
    return whole & (2 * highest.sum(1, keepdims=True) > off.shape[1]) | (ratios > 2) & highest


def _blurred(
    sharpness: np.ndarray, shifts: np.ndarray, grain: np.ndarray, width: float, closed: bool
) -> np.ndarray:
    """(phase, 1): flatter than its motion can have made it, or flat even in its noise."""
    speed = lengths(steps_around(shifts, closed)).max(0) * len(shifts)
    smear = (LONGEST_EXPOSURE * speed / width) ** 2 / 12
    smooth = grain < BLURRED * np.minimum(np.roll(grain, 1), np.roll(grain, -1))
    return _typical(sharpness * (1 + smear * ~smooth[:, None])) < BLURRED
