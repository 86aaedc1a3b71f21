"""The sub-model families: what a group of landmarks may do and still count as moving together."""

from dataclasses import dataclass
from enum import IntEnum
from math import inf


class Freedom(IntEnum):
    """How a group may move from one example to the next. Each includes those before it."""

    RIGID = 0
    SIMILARITY = 1
    AFFINE = 2
    HOMOGRAPHY = 3
    DEPTH = 4
    """Each landmark gains a depth, which turns a homography into epipolar geometry."""
    MODE = 5
    """Each landmark gains a weight in one more mode of deformation, which must be small."""


@dataclass(frozen=True)
class Family:
    """A ladder of ever freer motions. A group climbs it while its description gets shorter."""

    description: str
    ladder: tuple[Freedom, ...]
    subset_rungs: int
    """How far up the ladder the small subsets behind the map may climb."""
    smallest_subset: int = 3
    smallest_segment: int = 3
    views: bool = False
    """The examples are 2D pictures of 3D bodies, so distances change and only patches are flat."""
    loosest: float = inf
    """The largest error of a segment, in noise levels."""
    mode_surcharge: float = 0.0
    """How many more times the weights of a mode are charged, where bodies ought not to deform."""
    most_examples: int = 100
    """A segment pays for its pose in each example, so more would change few decisions."""

    @property
    def free(self) -> Freedom:
        """The motion that does not count as deformation."""
        return self.ladder[self.subset_rungs - 1]


_MODES = (Freedom.MODE,) * 3

FAMILIES = {
    "similarity": Family(
        "Parts shift, turn and change size, and may deform a little.",
        (Freedom.RIGID, Freedom.SIMILARITY, Freedom.AFFINE, *_MODES),
        subset_rungs=2,
    ),
    "rigid": Family(
        "Parts shift and turn. A change of size counts as deformation.",
        (Freedom.RIGID, Freedom.AFFINE, *_MODES),
        subset_rungs=1,
    ),
    "affine": Family(
        "Parts also stretch and shear freely.",
        (Freedom.RIGID, Freedom.SIMILARITY, Freedom.AFFINE, *_MODES),
        subset_rungs=3,
        smallest_subset=7,
        smallest_segment=5,
    ),
    "camera": Family(
        "2D views of bodies that move in 3D, from two photographs to long tracks.",
        (Freedom.AFFINE, Freedom.HOMOGRAPHY, Freedom.DEPTH, *_MODES[1:]),
        subset_rungs=1,
        smallest_subset=8,
        smallest_segment=11,
        views=True,
        loosest=3.0,
        mode_surcharge=1.0,
        most_examples=20,  # tracks drift, so the frames between these add little but their errors
    ),
}
