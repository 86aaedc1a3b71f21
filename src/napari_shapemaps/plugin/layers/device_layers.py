"""The device in 3D: its wire as tubes, over a rendering of the scan around it."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from napari.utils import Colormap
from scipy.ndimage import zoom
from scipy.spatial import KDTree

from napari_shapemaps.device import Device
from napari_shapemaps.plugin.layers.colouring import Colours
from napari_shapemaps.plugin.layers.geometry import Frame
from napari_shapemaps.plugin.layers.keywords import LayerData
from napari_shapemaps.plugin.layers.view_options import OVERLAYS, ViewOptions
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.report import magnified
from napari_shapemaps.study import Study
from napari_shapemaps.vectors import unit
from napari_shapemaps.volumes import VolumeSequence

SIDES = 6
_TURNS = np.linspace(0, 2 * np.pi, SIDES, endpoint=False)
SURROUNDINGS = 1.0
"""How far the rendering reaches beyond the wire, in the device's greatest radius."""
HAZE = (0.55, 0.65, 0.8)
"""The scan is drawn as more or less of this colour, which shows on black and on white."""
MOST_RENDERED_VOXELS = 4_000_000
"""In each phase. More would add nothing on a screen, and slow down every turn of the camera."""
REMEMBERED = 3
"""Renderings of one scan, so that undoing a correction need not make one again."""


def wire_positions(study: Study, magnification: float = 1.0) -> np.ndarray:
    """(phase, point, 3): `Device.points` through the cycle, or at rest until they are measured."""
    points, phases = study.need_device().points, study.need_scan().volumes.n_phases
    if study.device_measures is None:
        return np.broadcast_to(points, (phases, *points.shape))
    moving = study.device_measures.points
    return moving if magnification == 1 else magnified(moving, magnification)


def tube_radius(study: Study) -> float:
    """A little thicker than real wire, and in proportion whatever the scan's units."""
    return _greatest_radius(study.need_device()) / 24


def wire_reach(device: Device) -> float:
    """How far the rendering reaches beyond the wire."""
    return SURROUNDINGS * _greatest_radius(device)


def wire_layer(study: Study, frame: Frame, view: ViewOptions, colours: Colours) -> LayerData:
    kept, offsets, faces = _tubes(study.need_device(), tube_radius(study))
    tints = np.repeat(np.asarray(colours.wire)[kept], SIDES, axis=0)
    tints[:, :3] = _lit(tints[:, :3], offsets / tube_radius(study))
    faces = faces[(tints[faces, 3] > 0).all(1)]
    surfaces = frame.to_view(wire_positions(study, view.magnification)[:, kept, None] + offsets)
    phases, count = np.arange(len(surfaces)), len(tints)
    vertices = np.column_stack([np.repeat(phases, count), surfaces.reshape(-1, 3)])
    keywords = {
        "name": OVERLAYS["wire"],
        "vertex_colors": np.tile(tints.astype(np.float32), (len(phases), 1)),
        "shading": "none",
        "blending": "opaque",
        **frame.axes(),
    }
    all_faces = (faces + count * phases[:, None, None]).reshape(-1, 3)
    return (vertices.astype(np.float32), all_faces), keywords, "surface"


def _lit(colours: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Lit from outside the device and from the head, so that from any side the far wall is darker.

    napari's own light comes from behind when the patient is shown unmirrored.
    """
    outward = np.tile(np.cos(_TURNS), len(normals))[:, None]
    light = 0.74 + 0.3 * outward + 0.16 * normals.reshape(-1, 3)[:, 2:]
    return np.clip(colours * light + 0.22 * outward.clip(0) ** 6, 0, 1)


@lru_cache(maxsize=1)
def _tubes(device: Device, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points of the wire that get a hoop of vertices, the hoops' offsets, and the triangles."""
    stations = np.concatenate([branch.centreline for branch in device.branches])
    kept, tangents, joined, first = [], [], [], 0
    for wire in device.wires:
        length = np.linalg.norm(np.diff(wire, axis=0), axis=1).sum()
        count = int(np.clip(length / (1.5 * radius), 2, len(wire)))
        own = np.linspace(0, len(wire) - 1, count).round().astype(int)
        kept.append(first + own)
        tangents.append(np.gradient(wire[own], axis=0) if count > 1 else np.ones((1, 3)))
        joined.append(np.arange(count) < count - 1)
        first += len(wire)
    along, points = unit(np.concatenate(tangents)), device.points[np.concatenate(kept)]
    # Wire runs on the wall, so the direction out of the wall never lines up with it or twists.
    across = unit(np.cross(along, points - stations[KDTree(stations).query(points)[1]]))
    outward, turns = np.cross(across, along), _TURNS[:, None]
    offsets = np.cos(turns) * outward[:, None] + np.sin(turns) * across[:, None]
    here = SIDES * np.flatnonzero(np.concatenate(joined))[:, None] + np.arange(SIDES)
    beside = np.roll(here, -1, axis=1)
    faces = np.stack([here, beside, here + SIDES, beside, beside + SIDES, here + SIDES], axis=-1)
    return np.concatenate(kept), radius * offsets, faces.reshape(-1, 3)


def rendering_layer(study: Study, frame: Frame) -> LayerData:
    data, placement = frame.image(surroundings(study), study.need_scan().whole)
    keywords = {
        "name": OVERLAYS["rendering"],
        "contrast_limits": (0, 160),
        "colormap": Colormap([(*HAZE, 0), (*HAZE, 1)], name="haze"),
        "rendering": "mip",
        "rgb": False,
        "opacity": 0.7,
        "blending": "translucent_no_depth",
        "projection_mode": "none",
    }
    return data, keywords | placement, "image"


_surroundings: dict[tuple[VolumeSequence, bytes], VolumeSequence] = {}


def surroundings(study: Study, progress: Progress = silent) -> VolumeSequence:
    """The scan around the device in bytes, fading with distance. The last few are remembered."""
    volumes, device = study.need_scan().volumes, study.need_device()
    stations = np.concatenate([branch.centreline for branch in device.branches])
    key = (volumes, np.sort(stations, axis=0).round(1).tobytes())
    if (known := _surroundings.get(key)) is not None:
        return known
    reach = wire_reach(device)
    box = _box_around(volumes, device.points, reach)
    fade = _fade(box, stations, np.concatenate([branch.radii for branch in device.branches]), reach)
    first = box.volume(device.phase)
    low, high = np.percentile(first[fade >= fade.max() / 2], [5, 99.5])
    voxels = np.empty((box.n_phases, *first.shape), np.uint8)
    for phase in range(box.n_phases):
        progress(1.0, "Preparing the view")
        grey = (box.volume(phase).astype(np.float32) - low) * (255 / ((high - low) or 1))
        voxels[phase] = np.nan_to_num(grey).clip(0, 255) * fade
    kept = [each for each in _surroundings if each[0] is volumes][1 - REMEMBERED :]
    for each in _surroundings.keys() - kept:
        del _surroundings[each]
    _surroundings[key] = shown = replace(box, voxels=voxels)
    return shown


def _box_around(volumes: VolumeSequence, points: np.ndarray, reach: float) -> VolumeSequence:
    indices, margin = volumes.to_index(points), reach / volumes.spacing
    low, high = indices.min(0) - margin, indices.max(0) + margin + 1
    box = volumes.cropped(low.astype(int), high.astype(int))
    step = int(np.ceil((np.prod(box.voxels.shape[1:]) / MOST_RENDERED_VOXELS) ** (1 / 3)))
    affine = box.affine @ np.diag([step, step, step, 1])
    return replace(box, voxels=box.voxels[:, ::step, ::step, ::step], affine=affine)


def _fade(box: VolumeSequence, stations: np.ndarray, radii: np.ndarray, reach: float) -> np.ndarray:
    """(z, y, x): 1 in the device, and 0 from `reach` beyond it. Found on a coarse grid."""
    shape = np.array(box.voxels.shape[1:])
    axes = [np.linspace(0, size - 1, size // 4 + 2) for size in shape]
    grid = np.stack(np.meshgrid(*axes, indexing="ij")[::-1], axis=-1)
    distances, nearest = KDTree(stations[::4]).query(box.to_world(grid))
    beyond = np.clip((distances - radii[::4][nearest]) / reach, 0, 1).astype(np.float32)
    fade = np.cos(beyond * np.pi / 2) ** 2
    for axis, (places, step) in enumerate(zip(axes, box.spacing[::-1], strict=True)):
        to_face = np.minimum(places, places[::-1]) * step  # where the scan itself ends
        np.moveaxis(fade, axis, -1)[...] *= np.clip(1.5 * to_face / reach, 0, 1)
    return zoom(fade, shape / fade.shape, order=1, mode="nearest")


def _greatest_radius(device: Device) -> float:
    return float(max(np.median(branch.radii) for branch in device.branches))
