"""Small devices and scans whose geometry is known exactly, for the views."""

import numpy as np
from scipy.spatial import KDTree

from napari_shapemaps.device import Branch, Device, Ring
from napari_shapemaps.volumes import VolumeSequence

METAL = 2000.0
SPOTS = {"left": ((14, 0, 0), 1000), "front": ((0, -10, 0), 700), "head": ((0, 0, 18), 400)}
"""An asymmetric phantom: the place (LPS) and the value of three balls."""


def grid(affine, shape):
    """The position of each voxel, (z, y, x, 3)."""
    return np.moveaxis(np.indices(shape)[::-1], 0, -1) @ affine[:3, :3].T + affine[:3, 3]


def centred_affine(matrix, shape):
    affine = np.eye(4)
    affine[:3, :3] = matrix
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape[::-1]) - 1) / 2
    return affine


def spotted_scan(matrix=None, shape=(50, 48, 46)):
    affine = centred_affine(np.eye(3) if matrix is None else matrix, shape)
    places, voxels = grid(affine, shape), np.zeros(shape, np.int16)
    for centre, value in SPOTS.values():
        voxels[np.linalg.norm(places - centre, axis=-1) < 3.5] = value
    return VolumeSequence(voxels[None], affine, modality="CT")


def straight_branch(name, start, length, radius, parent=""):
    """It runs to the feet."""
    along = np.arange(0, length + 0.25, 0.5)
    return Branch(
        name,
        start - np.outer(along, [0, 0, 1]),
        np.full(len(along), radius),
        parent,
        role="limb" if parent else "body",
    )


def forked_device(oval=0.0):
    """A body of radius 8 with two rings, over two limbs of radius 4 with two each."""
    branches = (
        straight_branch("body", (0, 0, 24), 22, 8.0),
        straight_branch("left limb", (6, 0, 0), 22, 4.0, "body"),
        straight_branch("right limb", (-6, 0, 0), 22, 4.0, "body"),
    )
    angles, wires, rings = np.linspace(0, 2 * np.pi, 161), [], []
    for branch in branches:
        for number, station in enumerate((12, 32), 1):
            centre, radius = branch.centreline[station], branch.radii[0]
            x, y = radius * (1 + oval) * np.cos(angles), radius * (1 - oval) * np.sin(angles)
            wires.append(centre + np.column_stack([x, y, 2 * np.sin(4 * angles)]))
            name, axis = f"{branch.name} {number}", np.array([0.0, 0.0, -1.0])
            rings.append(
                Ring(name, branch.name, centre, axis, 2 * radius, 4.0, identity=len(rings) + 1)
            )
    numbers, names = tuple(range(1, len(rings) + 1)), tuple(ring.branch for ring in rings)
    return Device(0, tuple(wires), numbers, names, branches, tuple(rings), np.empty((0, 3)))


def scan_of(device, shifts=((0, 0, 0),), shape=(72, 36, 44), spacing=0.75):
    """The wire as bright lines, with a phase for each shift."""
    affine, tree = centred_affine(spacing * np.eye(3), shape), KDTree(device.points)
    places = grid(affine, shape)
    distances = [tree.query(places - shift, distance_upper_bound=2)[0] for shift in shifts]
    voxels = METAL * np.exp(-np.square(distances) / 0.8)
    return VolumeSequence(voxels.astype(np.int16), affine, modality="CT")
