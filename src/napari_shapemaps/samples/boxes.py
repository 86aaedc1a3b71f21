"""The four boxes of the paper's section 4.1."""

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence

HALF_SIDE = 20.0
CENTRES = np.array([[39.0, 39.0], [61.0, 39.0], [39.0, 61.0], [61.0, 61.0]])


def four_boxes(
    seed: int = 0, *, examples: int = 75, per_box: int = 12, noise: float = 0.2
) -> LandmarkSequence:
    """Overlapping rectangles that turn and stretch, each on its own.

    Parameters
    ----------
    seed
        Decides the motion and the noise.
    examples, per_box
        How many examples there are, and how many landmarks on each box.
    noise
        The error of each coordinate, as a standard deviation in pixels.

    Returns
    -------
    LandmarkSequence
        In 2D, with each landmark's box in `labels`.
    """
    if examples < 1 or per_box < 1:
        raise InputError("The boxes need at least one example and one landmark on each.")
    rng = np.random.default_rng(seed)
    side, along = np.divmod(4 * np.arange(per_box) / per_box, 1)
    outline = HALF_SIDE * (1 + 1j * (2 * along - 1)) * 1j**side
    stretch = np.exp(rng.uniform(-0.27, 0.27, (examples, len(CENTRES), 1)))
    turn = np.exp(2j * np.pi * rng.random(stretch.shape))
    boxes = turn * (outline.real * stretch + 1j * outline.imag / stretch)
    coords = (np.stack([boxes.real, boxes.imag], -1) + CENTRES[:, None]).reshape(examples, -1, 2)
    return LandmarkSequence(
        coords + rng.normal(0, noise, coords.shape),
        units="px",
        labels=np.repeat(np.arange(1, len(CENTRES) + 1), per_box),
        notes=["Synthetic data."],
    )
