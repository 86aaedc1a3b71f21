"""Where thrombus or wall ends along each ray."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_shapemaps.device import Tube
from napari_shapemaps.vessel.courses import LEAST_STEP
from napari_shapemaps.vessel.graft_surroundings import GraftDistance, Surroundings, blurred
from napari_shapemaps.vessel.outlines import ray_points

SAMPLE_STEP = 0.5
"""Millimetres between the samples of a ray."""
BLOOM = 2.5
"""Millimetres outside the wire within which it, and the blood, brighten the wall."""
EDGE_WIDTH = 4
"""Samples from the middle of a blurred edge to the tissue on either side."""
CALCIUM = 250.0
"""Hounsfield units above thrombus at which a thin bright layer is a plaque in the wall."""
NOISE_LEVELS = 2.5
"""Standard deviations of the scan's noise that a step must exceed."""
LEAKAGE = 0.3, 0.12
"""Of a step's height: what its blur leaves at `EDGE_WIDTH` inside it, and a millimetre further."""
PLAQUE_THICKNESS, PAST_PLAQUE = 2.0, 0.15
"""Millimetres, of a usual plaque, and the share of its peak that is left beyond a thin one."""
FAT, BRIGHT = 1.5, 2.0
"""Least steps below and above thrombus, from which tissue is foreign to a vessel."""
ENDOLEAK = 0.3
"""How foreign bright tissue counts, since it may be blood in the sac."""


class Borders(NamedTuple):
    """What rays cross. Each field is (section, ray, sample)."""

    radii: np.ndarray
    """Of the border at this sample, to a fraction of the step. NaN where there is none."""
    foreign: np.ndarray
    """From 0 to 1: how surely this is not inside a vessel. Bright tissue may be an endoleak."""
    in_graft: np.ndarray


def find_borders(
    scan: Surroundings, graft: GraftDistance, axis: Tube, radii: np.ndarray
) -> Borders:
    """Search rays at `radii`, `SAMPLE_STEP` apart, which broadcast to (section, ray, sample)."""
    points = ray_points(axis, radii)
    distance, raw = graft(points), scan.values(points) - np.float32(scan.thrombus)
    # The graft and its blood are painted over with thrombus, so that only the wall's edge is left.
    raw = np.where(distance < BLOOM, np.minimum(raw, 0), raw) * (distance > 0.5)
    values = blurred(raw, 1 / axis.along[1], 0.5, 0.8)
    least = max(LEAST_STEP, NOISE_LEVELS * scan.noise)
    inner, outer = shifted(values, -EDGE_WIDTH), shifted(values, EDGE_WIDTH)
    slope = np.gradient(values, axis=2)
    steep, before, after = np.abs(slope), np.abs(shifted(slope, -1)), np.abs(shifted(slope, 1))
    beyond = np.where(slope < 0, -np.minimum(outer, shifted(values, 2)), outer)
    is_edge = (steep >= before) & (steep > after) & (beyond > least) & (steep > least / 8)
    is_edge &= np.abs(inner) < np.maximum(least, LEAKAGE[0] * beyond)
    is_edge &= np.abs(shifted(values, -EDGE_WIDTH - 2)) < np.maximum(least, LEAKAGE[1] * beyond)
    is_edge &= (slope < 0) | (distance > BLOOM + 1)
    vertex = (before - after) / np.minimum(2 * (before + after - 2 * steep), -1e-6)
    found = np.where(is_edge, radii + SAMPLE_STEP * vertex, np.nan)

    # A plaque lies in the wall, so the border is its far side.
    peak = ndimage.maximum_filter1d(values, 7, axis=2, origin=-3)
    is_plaque = (peak > CALCIUM) & (shifted(values, 2 * EDGE_WIDTH + 1) < PAST_PLAQUE * peak)
    found += PLAQUE_THICKNESS * (is_plaque & (slope > 0))
    found[is_edge] += np.where(scan.holds(points[is_edge]), 0, np.nan)
    foreign = (values < -FAT * least) + np.float32(ENDOLEAK) * (values > BRIGHT * least)
    return Borders(found, foreign * (distance > BLOOM), distance < 0)


def shifted(rays: np.ndarray, by: int) -> np.ndarray:
    """The sample so many steps further out."""
    return rays.take(np.arange(rays.shape[2]) + by, axis=2, mode="clip")
