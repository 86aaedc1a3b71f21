"""The model families: what a group of landmarks may do and still count as moving together."""

from dataclasses import dataclass
from enum import IntEnum


class Freedom(IntEnum):
    """How a group may move from one example to the next. Each includes those before it."""

    RIGID = 0
    SIMILARITY = 1
    STRAIN = 2
    """One pattern of stretch comes and goes, as when a ring widens but keeps its height."""
    AFFINE = 3
    HOMOGRAPHY = 4
    DEPTH = 5
    """Each landmark of a 2D view gains a depth, which makes a 3D body."""
    BEND = 6
    """The group also bends smoothly."""


@dataclass(frozen=True)
class Family:
    """A kind of data. Each group takes the freedom that gives it the shortest description."""

    description: str
    free: Freedom
    """The freest motion that does not count as deformation. The map's subsets stop there."""
    smallest_subset: int = 3
    """The fewest landmarks that put the free motion to a test."""
    views: bool = False
    """The examples are 2D pictures of 3D bodies in perspective, so distances change."""
    most_examples: int = 100
    """Motions are fitted to this many examples, chosen from all."""
    surcharge: float = 1.0
    """How many times over motions, labels and borders are charged."""


FAMILIES = {
    "similarity": Family(
        "Parts shift, turn and change size, and may deform a little.", Freedom.STRAIN
    ),
    "rigid": Family("Parts shift and turn. A change of size counts as deformation.", Freedom.RIGID),
    "affine": Family("Parts also stretch and shear freely.", Freedom.AFFINE, smallest_subset=7),
    "camera": Family(
        "2D views of bodies that move in 3D, from two photographs to long tracks.",
        Freedom.AFFINE,
        smallest_subset=8,
        views=True,
        most_examples=20,  # tracks drift, so the frames between these add little but their errors
        surcharge=2.0,  # drift, lenses and rolling shutters make errors that a freer motion can fit
    ),
}
