"""The sub-model families: what a group of landmarks may do and still count as moving together."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    description: str


FAMILIES = {
    "similarity": Family("Parts shift, turn and change size, and may deform a little."),
    "rigid": Family("Parts shift and turn; a change of size counts as deformation."),
    "affine": Family("Parts also stretch and shear freely."),
    "camera": Family("2D views of bodies that move in 3D, from two photographs to long tracks."),
}
