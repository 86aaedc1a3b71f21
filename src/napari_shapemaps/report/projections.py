"""Landmarks or wire seen from three sides, over projections of the scan where there is one."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.measures import spread
from napari_shapemaps.progress import Progress, map_in_threads, silent
from napari_shapemaps.study import Study
from napari_shapemaps.volumes import VolumeSequence

MOST_FRAMES = 48
MARGIN = 0.08
"""Around the points, as a share of their largest extent."""
OBLIQUE = np.cos(np.radians(10))

_X, _Y, _Z = np.eye(3)
# Rightwards and upwards on the page. Their cross product points at the viewer: nothing is mirrored.
_PATIENT_VIEWS = {
    "From the front": (_X, _Z),
    "From the patient’s left": (_Y, _Z),
    "From the feet": (_X, -_Y),
}


@dataclass(frozen=True, eq=False)
class Projection:
    title: str
    examples: np.ndarray
    """The indices of the examples that the frames show."""
    points: np.ndarray
    """(frame, point, 3): rightwards, upwards and towards the viewer."""
    backdrops: np.ndarray | None = None
    """(frame, row, column), bottom row first: the brightest voxel along each line of sight."""
    extent: tuple[float, float, float, float] | None = None
    """Left, right, bottom and top of the backdrops."""


def landmark_projections(
    study: Study, progress: Progress = silent, *, moving: bool = True
) -> list[Projection]:
    """One view of flat data and three of the rest.

    They show all examples or some evenly spread, or only the most complete one of a still picture.
    """
    landmarks, volumes = study.need_landmarks(), study.volumes
    count = landmarks.n_examples
    frames = min(count, MOST_FRAMES) if moving or volumes is None else 0
    examples = np.linspace(0, count - 1, frames).round().astype(int)
    examples = np.union1d(examples, landmarks.missing.sum(1).argmin())
    if volumes is not None:
        views = _scan_views(volumes, landmarks.coords[examples], examples, progress)
        if views:
            return views
    points = study.comparable_landmarks.coords[examples]
    if landmarks.n_dims == 3:
        _, y_size, z_size = np.fmax.reduce(spread(points.swapaxes(0, 1)))
        side, tall = ("z", "y") if y_size > z_size else ("y", "z")
        axes = {"x": _X, "y": _Y, "z": _Z}
        return [
            Projection(f"{right} right, {up} up", examples, points @ _turn(axes[right], axes[up]))
            for right, up in (("x", tall), (side, tall), ("x", side))
        ]
    title, up = ("x right, y up", _Y) if _y_is_up(landmarks) else ("x right, y down", -_Y)
    return [Projection(title, examples, points @ _turn(_X, up)[:2])]


def patient_projections(
    volumes: VolumeSequence | None, points: np.ndarray, phase: int = 0
) -> list[Projection]:
    """Points (frame, point, 3) from the patient's sides, over the scan's phases from `phase` on."""
    phases = phase + np.arange(len(points))
    return (volumes and _scan_views(volumes, points, phases, silent)) or [
        Projection(title, phases, points @ _turn(*axes)) for title, axes in _PATIENT_VIEWS.items()
    ]


def _scan_views(
    volumes: VolumeSequence, points: np.ndarray, examples: np.ndarray, progress: Progress
) -> list[Projection]:
    """Views along the grid's axes nearest to the patient's, so that no voxel is resampled."""
    indices = volumes.to_index(points)
    extent = spread(indices.reshape(-1, 3)) * volumes.spacing
    margin = MARGIN * np.nan_to_num(extent).max() + volumes.spacing.max()
    start, stop = np.array(volumes.box_around(points, margin))
    if (stop <= start).any():
        return []
    box = volumes.cropped(start.tolist(), stop.tolist())
    cosines = volumes.affine[:3, :3] / volumes.spacing
    grid_axes = linear_sum_assignment(np.abs(cosines), maximize=True)[1]
    signs = np.sign(cosines[range(3), grid_axes]).astype(int)
    positions = ((indices - (start + stop - 1) / 2) * volumes.spacing)[..., grid_axes] * signs
    half = ((stop - start) * volumes.spacing / 2)[grid_axes]

    phases = examples.tolist() if volumes.n_phases > 1 else [0]
    job = partial(_maxima, box, grid_axes, signs)
    projections = map_in_threads(job, phases, progress, "Projecting the scan")
    is_slab = 1 in volumes.grid_size or half.min() < 0.1 * half.max()
    views = []
    for title, (right, up) in _PATIENT_VIEWS.items():
        across, upright = np.abs(right).argmax(), np.abs(up).argmax()
        depth = 3 - across - upright
        if is_slab and depth != half.argmin():
            continue
        if np.abs(cosines[depth, grid_axes[depth]]) < OBLIQUE:
            title = f"Obliquely {title.lower()}"
        if volumes.orientation_assumed:
            title += " (assumed)"
        images = np.array([phase[depth].T for phase in projections])
        images = np.broadcast_to(images, (len(examples), *images.shape[1:]))
        views.append(
            Projection(
                title if volumes.units == "mm" and points.shape[-1] == 3 else "",
                examples,
                positions @ _turn(right, up),
                images[:, :: int(up[upright])],
                (-half[across], half[across], -half[upright], half[upright]),
            )
        )
    return views


def _maxima(
    volumes: VolumeSequence, grid_axes: np.ndarray, signs: np.ndarray, phase: int
) -> list[np.ndarray]:
    """The brightest voxels along the patient's x, y and z, with the other two axes in order."""
    voxels = volumes.volume(phase).T.transpose(grid_axes)[:: signs[0], :: signs[1], :: signs[2]]
    return [np.fmax.reduce(voxels, axis) for axis in range(3)]


def _turn(right: np.ndarray, up: np.ndarray) -> np.ndarray:
    return np.column_stack([right, up, np.cross(right, up)])


def _y_is_up(landmarks: LandmarkSequence) -> bool:
    """Rows count downwards, as in the viewer, unless the landmarks' own pictures say otherwise."""
    return any(image is not None and image.to_pixels[1, 1] < 0 for image in landmarks.images)
