"""The tables of a device's measures."""

from itertools import pairwise

import numpy as np
import pandas as pd

from napari_shapemaps.device.measure.band_cycles import BandCycle
from napari_shapemaps.device.measure.device_measures import DeviceMeasures
from napari_shapemaps.device.measure.profiles import branch_tables
from napari_shapemaps.device.measure.ranges import extent, span
from napari_shapemaps.device.model import Device
from napari_shapemaps.device.track.bands import Bands
from napari_shapemaps.device.track.following import follow_bands, own_phase
from napari_shapemaps.intervals import TO_95, estimate_columns
from napari_shapemaps.measures import mean_of_known
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.vectors import angle_between
from napari_shapemaps.volumes import VolumeSequence, check_scan


def measure_device(
    volumes: VolumeSequence, device: Device, progress: Progress = silent
) -> DeviceMeasures:
    """Follow a device through the phases, and measure its rings and branches.

    Parameters
    ----------
    volumes
        The scan in which the device was found. One phase gives the static measures.
    device
        From `find_device`, with any corrections.
    progress
        Called with the share done; it may cancel.

    Returns
    -------
    DeviceMeasures
        Tables of rings, neighbours, branches and the profile along them, with 95% intervals.
    """
    check_scan(volumes)
    bands, own = Bands(device), own_phase(volumes, device)
    motion = follow_bands(own, bands, progress=part(progress, 0, 0.9))
    progress(0.9, "Measuring the device")
    cycle, rings = BandCycle.of(own, motion), slice(len(device.rings))
    profile, branches = branch_tables(bands, cycle)
    return DeviceMeasures(
        rings=_ring_table(bands, cycle),
        neighbours=_neighbour_table(bands, cycle),
        profile=profile,
        branches=branches,
        ring_centres=cycle.centres[:, rings],
        ring_axes=cycle.axes[:, rings],
        ring_diameters=cycle.diameters[:, rings],
        points=motion.points(),
    )


def _ring_table(bands: Bands, cycle: BandCycle) -> pd.DataFrame:
    rings, shapes = bands.device.rings, [band.shape for band in bands.all]
    radii, static = np.array([shape.radius for shape in shapes]), cycle.static_errors
    diameter, ovality = mean_of_known(cycle.diameters), mean_of_known(cycle.ovalities)
    pulsatility, pulsatility_error = span(cycle.diameters, cycle.diameter_errors)
    narrowest = cycle.diameters.min(0)
    places = [(bands.tubes[band.branch], band.along) for band in bands.all]
    directions = [tube.frames[tube.station_at(along), 2] for tube, along in places]
    amplitudes = {
        f"amplitude_{name}_mm": span(cycle.centres[..., axis], cycle.centre_errors[..., axis])
        for axis, name in enumerate(("lr", "ap", "si"))
    }
    sway, sway_error = extent(cycle.axes, cycle.axis_errors)
    # The centreline's direction rests on the neighbours' centres, about a radius away.
    tilt_error = np.degrees(np.hypot(2 * static / radii, 0.012))
    figures = estimate_columns(
        diameter_mm=(diameter, static),
        smallest_diameter_mm=(diameter - ovality, 1.5 * static),
        largest_diameter_mm=(diameter + ovality, 1.5 * static),
        ovality_percent=(200 * ovality / diameter, 200 * static / diameter),
        pulsatility_mm=(pulsatility, pulsatility_error),
        pulsatility_percent=(100 * pulsatility / narrowest, 100 * pulsatility_error / narrowest),
        amplitude_mm=extent(cycle.centres, np.sqrt(np.square(cycle.centre_errors).mean(-1))),
        **amplitudes,
        tilt_deg=(angle_between(cycle.axes[bands.device.phase], np.array(directions)), tilt_error),
        tilt_change_deg=(np.degrees(sway), np.degrees(sway_error)),
        height_mm=(np.array([shape.height for shape in shapes]), 6 * static),
    )
    numbers = pd.DataFrame(
        {
            **dict(zip(("x_mm", "y_mm", "z_mm"), mean_of_known(cycle.centres).T, strict=True)),
            "centre_error_mm": TO_95 * np.hypot(static, cycle.centre_errors.mean((0, 2))),
            "position_mm": [band.along for band in bands.all],
            **figures,
            "seen_percent": 100 * cycle.seen,
        }
    )
    names = pd.DataFrame(
        [(n, ring.name, ring.branch, ring.component) for n, ring in enumerate(rings, 1)],
        columns=["ring", "name", "branch", "component"],
    )
    return pd.concat([names, numbers[: len(rings)]], axis=1)


def _neighbour_table(bands: Bands, cycle: BandCycle) -> pd.DataFrame:
    rings = bands.device.rings
    pairs = [(i, j) for i, j in pairwise(range(len(rings))) if rings[i].branch == rings[j].branch]
    first, second = np.reshape(pairs, (-1, 2)).astype(int).T
    radii = np.array([band.shape.radius for band in bands.all])

    def of_both(errors: np.ndarray) -> np.ndarray:
        return np.hypot(errors[..., first], errors[..., second])

    steps = cycle.centres[:, second] - cycle.centres[:, first]
    distances = np.linalg.norm(steps, axis=-1)
    angles = angle_between(cycle.axes[:, first], cycle.axes[:, second])
    shares = np.square(steps / distances[..., None])
    variances = np.square(cycle.centre_errors[:, first]) + np.square(cycle.centre_errors[:, second])
    figures = estimate_columns(
        distance_mm=(mean_of_known(distances), of_both(cycle.static_errors)),
        distance_change_mm=span(distances, np.sqrt((shares * variances).sum(-1))),
        angle_deg=(mean_of_known(angles), np.degrees(of_both(cycle.static_errors / radii))),
        angle_change_deg=span(angles, np.degrees(of_both(cycle.axis_errors))),
    )
    return pd.DataFrame(
        {
            "first": [rings[i].name for i in first],
            "second": [rings[i].name for i in second],
            "branch": [rings[i].branch for i in first],
            **figures,
        }
    )
