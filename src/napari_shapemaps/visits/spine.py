"""Finding the vertebrae, by the discs between them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from napari_shapemaps.vectors import angle_between, unit
from napari_shapemaps.visits.bone_scan import BoneScan

THICKEST_DISC = 13.0
DISC_SIZE = (2.5, 8.0)
"""Millimetres of blur, along the spine and across it, that leave one peak for each disc."""
END_PLATE = 300
"""Hounsfield units from which the bone on either side of a disc counts in full."""
FAINTEST_DISC = 12.0
"""Hounsfield units by which a blurred disc is darker than its end plates, at least."""
LEAST_PITCH, USUAL_PITCH, MOST_PITCH = 16.0, 32.0, 46.0
"""Millimetres from one disc to the next."""
STEEPEST, SHARPEST = 50.0, 35.0
"""Degrees between the spine and the scan's z axis, and of a kink that outweighs any one disc."""
MOST_DISCS = 60
"""The strongest candidates that are kept. Ribs and joints give weaker ones."""
HEADWARDS = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True, eq=False)
class Spine:
    """A row of vertebrae, from the feet to the head. The two at the ends may be cut off."""

    discs: np.ndarray
    """(vertebra + 1, 3). The first and the last are inferred."""

    def __len__(self) -> int:
        return len(self.discs) - 1

    @property
    def centres(self) -> np.ndarray:
        return (self.discs[1:] + self.discs[:-1]) / 2

    @property
    def axes(self) -> np.ndarray:
        """(disc, 3): the direction of the spine at each."""
        return unit(np.gradient(self.discs, axis=0))


def find_spine(bone: BoneScan) -> Spine | None:
    """The strongest row of discs. Where one is missed, as in a fused spine, the gap is divided."""
    places, strengths = _discs(bone)
    if not len(places):
        return None
    row = places[_strongest_row(places, strengths)]
    pitches = np.linalg.norm(np.diff(row, axis=0), axis=1)
    single = pitches[pitches < MOST_PITCH]
    pitch = np.median(single) if len(single) else USUAL_PITCH
    discs = [row[0]]
    for (below, above), length in zip(pairwise(row), pitches, strict=True):
        discs += [*np.linspace(below, above, max(round(length / pitch), 1) + 1)[1:]]
    steps = np.diff(discs, axis=0) if len(discs) > 1 else [USUAL_PITCH * HEADWARDS]
    return Spine(np.array([discs[0] - steps[0], *discs, discs[-1] + steps[-1]]))


def _discs(bone: BoneScan) -> tuple[np.ndarray, np.ndarray]:
    """Broad, thin gaps with bone above and below. No vessel or organ makes those."""
    grid = bone.grid
    spacing = grid.spacing[::-1]
    is_upright = np.arange(3) == np.abs(grid.affine[2, 2::-1] / spacing).argmax()
    strides = np.where(is_upright, 1, np.round(3 / spacing).clip(1)).astype(int)
    spacing = spacing * strides
    image = np.minimum(grid.volume(0)[tuple(slice(None, None, n) for n in strides)], END_PLATE)
    window = np.where(is_upright, 2 * np.round(THICKEST_DISC / spacing / 2) + 1, 1).astype(int)
    gaps = ndimage.grey_closing(image, window) - image
    deep = gaps > 2 * FAINTEST_DISC
    deep[deep] = bone.is_clear(bone.region.to_world(np.argwhere(deep) * strides))
    widths = np.where(is_upright, *DISC_SIZE) / spacing
    plates = ndimage.gaussian_filter(gaps * deep, widths, mode="constant", truncate=2.5)
    highest = ndimage.maximum_filter(plates, (2 * (LEAST_PITCH / 2 // spacing) + 1).astype(int))
    peaks = (plates == highest) & (plates > max(FAINTEST_DISC, plates.max() / 4))
    kept = np.argsort(-plates[peaks])[:MOST_DISCS]
    return bone.region.to_world(np.argwhere(peaks)[kept] * strides), plates[peaks][kept]


def _strongest_row(places: np.ndarray, strengths: np.ndarray) -> list[int]:
    """Indices from the feet to the head, with the greatest strength along the straightest way."""
    worth = (strengths / strengths.max()) ** 2
    steps = places - places[:, None]
    lengths, directions = np.linalg.norm(steps, axis=2), unit(steps)
    slopes = angle_between(directions, HEADWARDS)
    allowed = (lengths > LEAST_PITCH) & (lengths < 2.5 * MOST_PITCH) & (slopes < STEEPEST)
    # The best row that ends with each pair of discs, and the disc that comes before that pair.
    totals = np.where(allowed, worth[:, None] + worth - (slopes / STEEPEST) ** 2 / 2, -np.inf)
    before = np.full(totals.shape, -1)
    for disc in np.argsort(places[:, 2]):
        kinks = angle_between(directions[:, disc, None], directions[disc]) / SHARPEST
        longer = totals[:, disc, None] + np.where(allowed[disc], worth - kinks**2, -np.inf)
        better = longer.max(0) > totals[disc]
        totals[disc, better], before[disc, better] = longer.max(0)[better], longer.argmax(0)[better]
    if totals.max() < 1:
        return [int(worth.argmax())]
    row = [*divmod(int(totals.argmax()), len(places))]
    while before[row[0], row[1]] >= 0:
        row.insert(0, int(before[row[0], row[1]]))
    return row
