"""Measures along each branch, whether it has rings or not."""

import numpy as np
import pandas as pd
from scipy.interpolate import make_interp_spline
from scipy.signal import savgol_filter

from napari_shapemaps.device.assembly import outermost
from napari_shapemaps.device.measure.band_cycles import BandCycle
from napari_shapemaps.device.measure.ranges import extent, span
from napari_shapemaps.device.model import Branch
from napari_shapemaps.device.track.bands import Bands
from napari_shapemaps.intervals import estimate_columns
from napari_shapemaps.measures import mean_of_known
from napari_shapemaps.vectors import arc_lengths, interpolated

CURVATURE_SPAN = 25.0
"""Millimetres of centreline to which a parabola is fitted, or 1.5 diameters if that is more."""


def branch_tables(bands: Bands, cycle: BandCycle) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The profile with a row for each station, and the table with a row for each branch."""
    tables = [_tables_of(branch, bands, cycle) for branch in bands.device.branches]
    profiles, rows = zip(*tables, strict=True)
    return pd.concat(profiles, ignore_index=True), pd.concat(rows, ignore_index=True)


def _tables_of(branch: Branch, bands: Bands, cycle: BandCycle) -> tuple[pd.DataFrame, pd.DataFrame]:
    stations, reference = arc_lengths(branch.centreline), bands.device.phase
    own, along, components = _outer_bands(branch, bands)

    def between(rows: np.ndarray) -> np.ndarray:
        """From (phase, band) to (phase, station)."""
        return interpolated(stations, along, rows[:, own].T).T

    moves = (cycle.centres - cycle.centres[reference])[:, own]
    known = np.isfinite(moves).all((1, 2))[:, None, None]
    if len(own) > 1:
        degree = min(3, len(own) - 1)
        ends = "natural" if degree == 3 else None
        spline = make_interp_spline(along, np.nan_to_num(moves), degree, bc_type=ends, axis=1)
        within = stations.clip(along[0], along[-1])
        moves = spline(within) + spline(within, 1) * (stations - within)[:, None]
    lines = branch.centreline + moves
    diameters = 2 * branch.radii + between(cycle.diameters - cycle.diameters[reference])
    diameter, ovality = (
        mean_of_known(diameters),
        2 * branch.ovality,
    )

    # Between bands and past the last, the wall is inferred, and may do what it does nearby.
    unseen = np.abs(stations[:, None] - along).min(1)
    slope = np.abs(np.gradient(diameter, stations))
    place_error = np.hypot(between(cycle.static_errors[None])[0], 0.004 * unseen)
    static = np.hypot(place_error, unseen * slope / 4)
    # Where one component ends on another, the wall has a step that the profile smooths over.
    steps = np.abs(np.diff(mean_of_known(cycle.diameters)[own])) * (np.diff(components) != 0)
    static = np.hypot(static, np.r_[0, steps, 0][np.searchsorted(along, stations)] / 2.5)
    move_errors = between(np.sqrt(np.square(cycle.centre_errors).mean(-1)))
    length = min(max(CURVATURE_SPAN, 3 * branch.radii.mean()), stations[-1])
    curvatures = _curvatures(lines, stations[1], length) + np.where(known[..., 0], 0, np.nan)
    lines = lines + np.where(known, 0, np.nan)
    # An error e in the middle of a chord of length L is a curvature of 8e / L².
    bending = 8 / length**2
    past_the_bands = np.maximum(along[0] - stations, stations - along[-1]).clip(0) / length
    curvature = mean_of_known(curvatures)
    curvature_error = np.hypot(
        bending * 3 * place_error, (0.08 + past_the_bands) * (curvature + 0.005)
    )
    profile = {
        "branch": branch.name,
        "position_mm": stations,
        **dict(zip(("x_mm", "y_mm", "z_mm"), mean_of_known(lines).T, strict=True)),
        **estimate_columns(
            diameter_mm=(diameter, static),
            smallest_diameter_mm=(diameter - ovality, 1.5 * static),
            largest_diameter_mm=(diameter + ovality, 1.5 * static),
            area_mm2=(np.pi / 4 * (diameter**2 - ovality**2), np.pi / 2 * diameter * static),
            pulsatility_mm=span(diameters, between(cycle.diameter_errors)),
            amplitude_mm=extent(lines, move_errors),
            curvature_per_mm=(curvature, curvature_error),
            curvature_change_per_mm=span(curvatures, bending * move_errors),
        ),
    }

    lengths = np.linalg.norm(np.diff(lines, axis=1), axis=-1).sum(1, keepdims=True)
    chords = np.linalg.norm(lines[:, -1] - lines[:, 0], axis=-1, keepdims=True)
    # A branch ends at its outermost tips, which are far less sharp than a whole ring's middle.
    length_error, mean_length = (
        4 * np.hypot(place_error[:1], place_error[-1:]),
        mean_of_known(lengths),
    )
    tortuosity = mean_of_known(lengths / chords)
    row = {
        "branch": branch.name,
        **estimate_columns(
            length_mm=(mean_length, length_error),
            length_change_mm=span(lengths, np.hypot(move_errors[:, :1], move_errors[:, -1:])),
            tortuosity_ratio=(tortuosity, length_error / mean_length * (tortuosity - 0.7)),
        ),
        "rings": sum(ring.branch == branch.name for ring in bands.device.rings),
    }
    return pd.DataFrame(profile), pd.DataFrame(row)


def _outer_bands(branch: Branch, bands: Bands) -> tuple[np.ndarray, ...]:
    """The bands that give the branch's wall, at least 2 mm apart, their places and components."""
    rings, own = bands.device.rings, np.array(bands.on(branch.name))
    along = np.array([bands.all[index].along for index in own])
    components = [rings[index].component if index < len(rings) else 1 for index in own]
    shown = np.flatnonzero(outermost([bands.all[index].shape for index in own], along, components))
    shown = shown[np.diff(along[shown], prepend=-np.inf) > 2]
    return own[shown], along[shown], np.take(components, shown)


def _curvatures(lines: np.ndarray, step: float, length: float) -> np.ndarray:
    window = int(np.clip(length / step, 3, lines.shape[1]))
    window -= 1 - window % 2
    velocity, bend = (savgol_filter(lines, window, 2, order, step, axis=1) for order in (1, 2))
    turning = np.linalg.norm(np.cross(velocity, bend), axis=-1)
    return turning / np.linalg.norm(velocity, axis=-1) ** 3
