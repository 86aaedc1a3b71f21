"""An aneurysm around a synthetic graft, with the arteries above it and the truth about both."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from scipy.special import ndtr

from napari_shapemaps.errors import InputError
from napari_shapemaps.samples.devices.choices import Aneurysm, FollowUp, Patient
from napari_shapemaps.samples.devices.tissue import BLOOD, VoxelGrid
from napari_shapemaps.samples.devices.truth import DeviceTruth
from napari_shapemaps.samples.devices.vessels import (
    ARTERY_WALL,
    GATE,
    STATION_STEP,
    Vessel,
    between,
    curve,
    spaced,
    untwisted,
)
from napari_shapemaps.vectors import arc_lengths, dot, moved, unit

SEAL_GAP = 3.5
"""Millimetres from the wire to the outer wall, at which a seal is taken to end."""
AORTA_BELOW_GATE = 62.0
DISTANCE_STEP = 2.0
"""Millimetres of the grid from which the distance to the sac is interpolated."""
ARTERIES = {
    "abdominal": {
        "superior mesenteric": (21.0, 5.0, 3.5, 1.0),
        "right renal": (11.0, -70.0, 2.7, 0.3),
        "left renal": (7.0, 95.0, 2.8, 0.25),
    },
    "thoracic": {
        "brachiocephalic": (-20.0, np.nan, 5.5, 0.2),
        "left common carotid": (-35.0, np.nan, 3.6, 0.1),
        "left subclavian": (-48.0, np.nan, 4.5, 0.1),
    },
}
"""Millimetres above the graft, degrees from the front towards the left or NaN for upwards, radius,
and descent. Those of the arch leave through the graft, as if it were fenestrated."""
_ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)


@dataclass(frozen=True, eq=False, repr=False)
class SacTruth:
    """The truth about a synthetic aneurysm, in the scan's LPS millimetres."""

    diameter: float
    """The largest, from outer wall to outer wall, across the sac's own centreline."""
    centreline: np.ndarray
    """(station, 3): from above the graft to the aorta's end."""
    areas: np.ndarray
    """(station,): inside the outer wall."""
    seal: float
    """From the graft's top to where the outer wall first lies 3.5 mm outside the wire."""
    ostia: dict[str, np.ndarray]
    """By name, where each artery's axis leaves the lumen."""
    distal_seals: dict[str, float]
    """As `seal`, from the far end of each limb, or else of the body, by that branch's name."""

    def volume_between(self, first: np.ndarray, last: np.ndarray) -> float:
        """Millilitres between the sections that lie nearest to two points."""
        start, stop = KDTree(self.centreline).query([first, last])[1]
        along = arc_lengths(self.centreline)
        return float(np.trapezoid(self.areas[start : stop + 1], along[start : stop + 1]) / 1000)


class Sac:
    """A lobed sac, whose sections are Fourier series around a centreline of its own."""

    def __init__(
        self, patient: Patient, follow_up: FollowUp, vessels: list[Vessel], device: DeviceTruth
    ) -> None:
        pose = device.pose
        shape, body = patient.aneurysm or Aneurysm(), vessels[0]
        rng = np.random.default_rng([patient.seed, 16])
        line, rest = _aorta(vessels)
        below = STATION_STEP * np.arange(len(line)) - body.start + follow_up.migration
        limbs = any(vessel.role == "limb" for vessel in vessels)
        end = min(below[-1], np.inf if limbs else body.length - shape.neck / 2)
        if end - shape.neck < 30:
            raise InputError("The graft is too short for a sac below such a neck. Add rings.")
        share = np.clip((below - shape.neck) / (end - shape.neck), 0, 1)
        bulge = np.sin(np.pi * share ** rng.uniform(0.85, 1.15)) ** 2
        orders = np.arange(2, 5)
        sizes = np.array([(shape.oval - 1) / (shape.oval + 1), shape.lobes, shape.lobes / 2])
        turns = rng.uniform(0, 7, 3) + np.outer(share, rng.normal(0, 1, 3))
        waves = np.cos(orders[:, None] * _ANGLES + turns[..., None])
        form = 1 + bulge[:, None] * np.einsum("k,ska->sa", sizes, waves)
        grown = 0.0
        for _ in range(4):
            self.radii = (rest + grown * bulge)[:, None] * form
            widest = _largest_diameter(self.radii)
            grown = max(grown + (shape.diameter - widest) / 2 / form.max(), 0)
        self.radii = np.maximum(self.radii, rest[:, None])
        towards = np.radians(shape.towards)
        away = untwisted(line, np.array([np.sin(towards), -np.cos(towards), 0.01]))
        room = (self.radii.min(1) - rest).max()
        self.centres = moved(pose, line + shape.offset * room * bulge[:, None] * away)
        self.tangents = unit(np.gradient(self.centres, axis=0))
        self.normals = untwisted(self.centres, rng.normal(size=3))
        self.arteries, ostia = [], {}
        for name, artery in ARTERIES.get(patient.design, {}).items():
            course, ostium = _artery(rng, body, body.start - follow_up.migration, *artery)
            self.arteries.append((moved(pose, course), artery[2]))
            ostia[name] = moved(pose, ostium)
        areas = np.pi * (self.radii**2).mean(1)
        ends = [vessel for vessel in vessels if vessel.role == "limb"] or [body]
        wired = {name: arc_lengths(line[0])[-1] for name, line in device.centrelines.items()}
        distal = {
            each.name: self._seal(replace(each, length=wired[each.name]), pose, -1) for each in ends
        }
        self.truth = SacTruth(
            _largest_diameter(self.radii),
            self.centres,
            areas,
            self._seal(body, pose),
            ostia,
            distal,
        )
        wide = bulge > 0.05
        reach = self.radii[wide].max(1, keepdims=True) + 5
        self.extent = np.concatenate(
            [self.centres[wide] - reach, self.centres[wide] + reach]
            + [[ostium - 18, ostium + 18] for ostium in ostia.values()]
        )
        """Points that a scan should hold."""
        self._bulging = bulge > 0

    def outside_by(self, points: np.ndarray) -> np.ndarray:
        station = 2 * KDTree(self.centres[::2]).query(points)[1]
        offsets, tangents = points - self.centres[station], self.tangents[station]
        x, y = (
            dot(offsets, self.normals[station]),
            dot(offsets, np.cross(tangents, self.normals[station])),
        )
        ahead = dot(offsets, tangents)
        where = [station + ahead / STATION_STEP, np.arctan2(y, x) / (2 * np.pi) % 1 * len(_ANGLES)]
        closed = np.c_[self.radii, self.radii[:, 0]]
        wall = ndimage.map_coordinates(closed, where, order=1, mode="nearest")
        return np.hypot(np.hypot(x, y), (np.abs(ahead) - 2).clip(0) * 2) - wall

    def _seal(self, body: Vessel, pose: np.ndarray, way: int = 1) -> float:
        stations = np.arange(body.start, body.start + body.length, STATION_STEP) / STATION_STEP
        line, wide, radii = (between(rows, stations) for rows in (body.line, body.wide, body.radii))
        across = np.cross(unit(np.gradient(line, axis=0)), wide)
        outward = np.cos(_ANGLES)[:, None, None] * wide + np.sin(_ANGLES)[:, None, None] * across
        reach = radii * (1 + body.ovality / 2 * np.cos(2 * _ANGLES)[:, None]) + SEAL_GAP
        beyond = moved(pose, line + reach[..., None] * outward)
        is_open = self.outside_by(beyond.reshape(-1, 3)).reshape(reach.shape).min(0)[::way] < 0
        return STATION_STEP * float(is_open.argmax() if is_open.any() else len(is_open))

    def share_of(
        self, grid: VoxelGrid, to_scan: np.ndarray
    ) -> tuple[tuple[slice, ...], np.ndarray]:
        """A box (z, y, x) of the grid, and how much of each voxel there is sac.

        `to_scan` takes the grid's millimetres to the scan's.
        """
        centres = moved(np.linalg.inv(to_scan), self.centres[self._bulging])
        reach = self.radii[self._bulging].max(1, keepdims=True) + 4
        start, stop = grid.box((centres - reach).min(0), (centres + reach).max(0))
        counts = ((stop - start) * grid.spacing / DISTANCE_STEP).astype(int) + 2
        steps = (stop - start - 1) * grid.spacing / (counts - 1)
        nodes = grid.origin + start * grid.spacing + steps * np.indices(counts).T
        coarse = self.outside_by(moved(to_scan, nodes.reshape(-1, 3))).reshape(nodes.shape[:3])
        depth = ndimage.zoom(coarse.astype(np.float32), ((stop - start) / counts)[::-1], order=1)
        thickness = np.sqrt(max(grid.blur[2] ** 2 - grid.blur[0] ** 2, 1e-4)) / grid.spacing[2]
        share = ndimage.gaussian_filter1d(ndtr(-depth / grid.blur[0]), thickness, 0)
        return tuple(map(slice, start[::-1], stop[::-1])), share

    def blood_of_arteries(self, grid: VoxelGrid) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        """The indices (z, y, x) of voxels near the arteries, and how much of each is blood."""
        indices, shares = [np.zeros((0, 3), int)], [np.zeros(0)]
        for line, radius in self.arteries:
            start, stop = grid.box(line.min(0) - radius - 2, line.max(0) + radius + 2)
            near = start + np.indices(stop - start).reshape(3, -1).T
            points = grid.origin + near * grid.spacing
            distance = KDTree(line).query(points, distance_upper_bound=radius + 2)[0]
            indices.append(near[distance < np.inf])
            shares.append(ndtr((radius - distance[distance < np.inf]) / grid.blur.mean()))
        return tuple(np.concatenate(indices).T[::-1]), np.concatenate(shares)


def fill_with_thrombus(
    voxels: np.ndarray, share: np.ndarray, grain: np.ndarray | float = 0
) -> None:
    voxels += share * (BLOOD + grain - voxels)


def _aorta(vessels: list[Vessel]) -> tuple[np.ndarray, np.ndarray]:
    """Its line, which runs on midway between any limbs, and the radius of a healthy wall."""
    body, limbs = vessels[0], [vessel for vessel in vessels if vessel.role == "limb"]
    line = body.line
    if limbs:
        gate = round((body.filled[1] - 8) / STATION_STEP)
        lower = (limbs[0].start + np.array([0.3, 0.65, 1]) * AORTA_BELOW_GATE) / STATION_STEP
        middle = np.mean([between(limb.line, lower) for limb in limbs], 0)
        knots = np.concatenate(
            [line[: min(gate, len(line)) : round(GATE / 3 / STATION_STEP)], middle]
        )
        line = curve(knots, STATION_STEP)
    line = between(line, spaced(line, STATION_STEP))
    radii = np.interp(np.arange(len(line)), np.arange(len(body.radii)), body.radii)
    return line, radii * (1 + body.ovality / 2) + ARTERY_WALL


def _largest_diameter(radii: np.ndarray) -> float:
    sections = (
        radii[np.argsort(-radii.max(1))[:80:4], :, None] * np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]
    )
    return float(max(pdist(section).max() for section in sections))


def _artery(
    rng: np.random.Generator,
    aorta: Vessel,
    top: float,
    above: float,
    clock: float,
    radius: float,
    descent: float,
) -> tuple[np.ndarray, np.ndarray]:
    station = round((top - above + rng.uniform(-2, 2)) / STATION_STEP)
    centre, tangent = aorta.line[station], unit(aorta.line[station + 1] - aorta.line[station])
    angle = np.radians(clock + rng.uniform(-15, 15))
    heading = [0, 0, 1] if np.isnan(clock) else [np.sin(angle), -np.cos(angle), 0]
    outward = unit(np.cross(tangent, np.cross(heading, tangent)))
    wide = outward @ aorta.wide[station]
    ostium = centre + aorta.radii[station] * (1 + aorta.ovality * (wide**2 - 0.5)) * outward
    reach = np.array([-2 * radius, 0, 8, 20, 34])[:, None]
    fall = descent * rng.uniform(0.6, 1.4) * reach.clip(0) ** 2 / 34
    return curve(ostium + reach * outward + fall * tangent, STATION_STEP), ostium
