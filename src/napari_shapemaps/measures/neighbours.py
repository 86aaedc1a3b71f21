"""Which segments are neighbours, and the angles and bends between them."""

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from napari_shapemaps.measures.bodies import SegmentPoses
from napari_shapemaps.measures.ring_shapes import in_3d
from napari_shapemaps.measures.trajectories import first_known, mean_of_known
from napari_shapemaps.vectors import lengths

MAX_BEND = np.radians(75)
"""Three segments that turn a sharper corner do not lie along a centreline."""


def neighbouring_pairs(bodies: dict[int, SegmentPoses]) -> list[tuple[int, int]]:
    """The shortest tree that joins the segments. Rings join rings, where there are several."""
    rings = [number for number, body in bodies.items() if body.diameters is not None]
    numbers = [number for number, body in bodies.items() if np.isfinite(body.centres).any()]
    numbers = rings if len(rings) > 1 else numbers
    if len(numbers) < 2:
        return []
    centres = np.stack([bodies[number].centres for number in numbers], 1)
    costs = np.full((len(numbers), len(numbers)), np.nan)
    for row, number in enumerate(numbers):
        steps = centres - centres[:, row, None]
        costs[row] = np.fmax.reduce(lengths(steps))
        if numbers is rings and centres.shape[2] == 3:
            # The next ring lies along the axis; one beside it belongs to another limb.
            aside = lengths(np.cross(steps, bodies[number].axes[:, None]))
            costs[row] += 2 * mean_of_known(aside)
    # SciPy reads a zero as no edge, and a constant added to every edge leaves the tree the same.
    costs = np.nan_to_num(costs + costs.T + (np.nanmax(costs) or 1))
    tree = minimum_spanning_tree(np.triu(costs, 1))
    return sorted((numbers[i], numbers[j]) for i, j in zip(*tree.nonzero(), strict=True))


def angle_of_axes(first: SegmentPoses, second: SegmentPoses) -> np.ndarray:
    """The angle in degrees between two segments' axes in each example, acute in the first."""
    one, other = in_3d(first.axes), in_3d(second.axes)
    cosines, normals = (one * other).sum(1), np.cross(one, other)
    cosines *= -1 if first_known(cosines) < 0 else 1
    return np.degrees(np.arctan2(_signed_lengths(normals, first), cosines))


def centreline_curvatures(
    bodies: dict[int, SegmentPoses], pairs: list[tuple[int, int]]
) -> dict[int, np.ndarray]:
    """For each segment between two others, 1 / radius of the circle through the three centres."""
    curvatures = {}
    for number, body in bodies.items():
        beside = [bodies[a + b - number] for a, b in pairs if number in (a, b)]
        if len(beside) != 2:
            continue
        into, onward = (
            in_3d(body.centres - beside[0].centres),
            in_3d(beside[1].centres - body.centres),
        )
        product = lengths(into) * lengths(onward)
        if mean_of_known((into * onward).sum(1)) > np.cos(MAX_BEND) * mean_of_known(product):
            sides = product * lengths(into + onward)
            twice_area = _signed_lengths(np.cross(into, onward), body)
            curvatures[number] = 2 * twice_area / np.where(sides > 0, sides, np.nan)
    return curvatures


def _signed_lengths(normals: np.ndarray, body: SegmentPoses) -> np.ndarray:
    """The lengths of cross products. In 2D, a bend to the side opposite the first is negative."""
    if body.centres.shape[1] == 3:
        return lengths(normals)
    return normals[:, 2] * (-1 if first_known(normals[:, 2]) < 0 else 1)
