"""The outline of voxels that somebody labelled."""

import numpy as np
from scipy import ndimage
from skimage.graph import MCP_Geometric
from skimage.measure import block_reduce

from napari_shapemaps.ct import values_at
from napari_shapemaps.vectors import moved, unit
from napari_shapemaps.vessel.graft_surroundings import REACH, GraftDistance
from napari_shapemaps.vessel.outlines import (
    Outline,
    axis_through,
    evenly_spaced,
    ray_points,
    smoothed_line,
)

RAY_STEP = 0.5
COARSE = 2.0
"""Millimetres of the voxels on which a first centreline is sought."""


class Labelled:
    """A mask (z, y, x) with at least one voxel, and the affine of its grid."""

    def __init__(self, mask: np.ndarray, affine: np.ndarray) -> None:
        box = ndimage.find_objects(mask.astype(np.uint8))[0]
        self.mask = np.pad(mask[box], 3).astype(np.float32)
        self.affine = affine.copy()
        self.affine[:3, 3] = moved(affine, np.array([part.start - 3.0 for part in box[::-1]]))
        self.spacing = np.linalg.norm(affine[:3, :3], axis=0)
        self.deviation = 0.15 * float(np.prod(self.spacing) ** (1 / 3))
        """Of a radius, from the voxels alone. Where the label is wrong, nothing here can tell."""

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """From 0 to 1, and a half on the surface."""
        return values_at(self.mask, moved(np.linalg.inv(self.affine), points)[..., ::-1])

    def outline(self, name: str, course: np.ndarray, graft: GraftDistance | None = None) -> Outline:
        """Across its own centreline, which is sought from `course`. A graft counts as inside."""
        reach = min(2 * REACH, float(np.linalg.norm(self.spacing * self.mask.shape[::-1])))
        outline = self._sections(name, course, graft, reach)
        for _ in range(2):
            reach = outline.radii.max() + 5
            course = outline.recentred().centreline
            if graft is None:
                course = self._with_straight_ends(course, np.median(outline.radii))
            outline = self._sections(name, course, graft, reach)
        return outline

    def _sections(
        self, name: str, course: np.ndarray, graft: GraftDistance | None, reach: float
    ) -> Outline:
        axis, steps = axis_through(course), np.arange(0, reach, RAY_STEP)
        points = ray_points(axis, steps)
        inside = self(points)
        if graft is not None:
            inside = np.maximum(inside, (1 - graft(points) / 2).clip(0, 1))
        # A ray may start in a hollow, as in a label of thrombus alone.
        entered = np.maximum.accumulate(inside >= 0.5, axis=2)
        last = ((entered & (inside < 0.5)).argmax(2, keepdims=True) - 1).clip(0)
        high, low = (np.take_along_axis(inside, last + by, 2)[..., 0] for by in (0, 1))
        share = ((high - 0.5) / np.maximum(high - low, 1e-6)).clip(0, 1)
        radii = RAY_STEP * (last[..., 0] + share)
        # The steps of the voxels would add to the largest of so many diameters.
        radii = ndimage.gaussian_filter(radii, (self.spacing.max(), 1), mode=("nearest", "wrap"))
        return Outline(
            name, course, radii, np.full(radii.shape, self.deviation), np.zeros(radii.shape, bool)
        )

    def centreline(self) -> np.ndarray:
        """The longest path through the middle of the largest piece, from the head downwards."""
        factors = np.maximum(np.minimum(COARSE, self._thickness) // self.spacing, 1).astype(int)
        pieces = ndimage.label(
            block_reduce(self.mask, tuple(factors[::-1]), np.max) > 0, np.ones((3, 3, 3))
        )[0]
        inside = pieces == np.bincount(pieces[pieces > 0]).argmax()
        sampling = tuple((self.spacing * factors)[::-1])
        depth = ndimage.distance_transform_edt(np.pad(inside, 1), sampling)[1:-1, 1:-1, 1:-1]
        ends = [np.unravel_index(depth.argmax(), depth.shape)]
        for _ in range(2):
            far = MCP_Geometric(np.where(inside, 1.0, -1), sampling=sampling).find_costs(ends[-1:])
            ends.append(np.unravel_index(np.where(inside, far[0], -1).argmax(), depth.shape))
        paths = MCP_Geometric(np.where(inside, 1 / (depth + 0.1) ** 2, -1), sampling=sampling)
        paths.find_costs([ends[1]], [ends[2]])
        indices = np.array(paths.traceback(ends[2]))
        line = moved(self.affine, (indices[:, ::-1] + 0.5) * factors - 0.5)
        radius = float(np.median(depth[tuple(indices.T)]))
        line = line if line[0, 2] >= line[-1, 2] else line[::-1]
        return self._with_straight_ends(line, 1.5 * radius)

    def _with_straight_ends(self, line: np.ndarray, radius: float) -> np.ndarray:
        """Near a blunt end, paths and centroids stray into a corner."""
        to_ends = np.minimum(*(np.linalg.norm(line - line[end], axis=1) for end in (0, -1)))
        core = line[to_ends > 1.3 * radius]
        if len(core) < 4 or np.linalg.norm(core[-1] - core[0]) < radius / 2:
            core = self._long_axis()
        line = smoothed_line(core, radius / 3)
        return evenly_spaced(self._to_surface(self._to_surface(line)[::-1])[::-1])

    @property
    def _thickness(self) -> float:
        return float(np.min(self.spacing * (np.array(self.mask.shape[::-1]) - 6)) / 6)

    def _long_axis(self) -> np.ndarray:
        """A short line through a label that is about as wide as it is long."""
        points = moved(self.affine, np.argwhere(self.mask)[:, ::-1].astype(float))
        offsets = points - points.mean(0)
        axis = np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
        return points.mean(0) + np.outer([1, -1], axis if axis[2] > 0 else -axis)

    def _to_surface(self, line: np.ndarray) -> np.ndarray:
        heading = unit(line[-1] - line[max(len(line) - 8, 0)])
        ahead = line[-1] + np.arange(RAY_STEP, REACH, RAY_STEP)[:, None] * heading
        return np.concatenate([line, ahead[: int((self(ahead) < 0.5).argmax())]])
