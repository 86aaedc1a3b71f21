"""A column of bone, straightened as in a CPR: whether it is a spine, and where its discs are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from napari_shapemaps.vectors import unit
from napari_shapemaps.visits.bone_scan import SOFT_TISSUE, BoneScan

STATION = 1.5
"""Millimetres between the points of a spine's line."""
SECTION_STEP = 3.0
ACROSS = SECTION_STEP * np.arange(-16, 17)
"""Millimetres from the line at which a section is sampled."""
CORE = np.hypot(ACROSS[:, None], ACROSS) < 33
"""The part of a section that vertebrae fill."""
PITCHES = np.arange(round(14 / STATION), round(46 / STATION))
"""Stations from one disc to the next, from the neck to the loins."""
USUAL_PITCH = 28 / STATION

RHYTHM_BLUR, RHYTHM_SLOWEST = 4.5, 5.0
"""Millimetres of blur: across the spine, where vertebrae differ, and along it, to be taken away."""
REGULAR_PART = 0.3
"""The share of a column that has to repeat. The rest may be cut off, fused or sacrum."""
LIKELY, SURE = 0.2, 0.35
"""Of `Spine.regularity`. A whole spine has about 0.6. The sternum, the heart and a calcified aorta
have about 0.1, and rarely 0.3."""

BODY_WIDTH = 5
"""Steps across the narrowest vertebral body. No rib or arch is that thick both ways."""
MARROW_RISE, PLATE_RISE = 50.0, 150.0
"""Hounsfield units from which marrow counts in full against soft tissue, and a plate against it."""
LEAST_SOLID = 0.3
"""The share of `MARROW_RISE` that an osteoporotic vertebra still has, with its end plates."""
DISC_BLUR = 4.5
"""Millimetres along the spine that merge the two end plates of a disc."""
PITCH_SPREAD, PITCH_CHANGE = 0.6, 0.12
"""A pitch costs about what a disc gains if its logarithm departs by the first from that of
`USUAL_PITCH`, or by the second from its neighbour's."""


@dataclass(frozen=True, eq=False)
class Spine:
    """A line near the spinal canal, and the bone around it."""

    bone: BoneScan
    line: np.ndarray
    """(station, 3), from the feet to the head."""

    def nearest(self, point: np.ndarray) -> int:
        return int(np.linalg.norm(self.line - point, axis=1).argmin())

    @cached_property
    def _to_device(self) -> np.ndarray:
        middle = self.bone.device.points.mean(0)
        return middle - self.line[self.nearest(middle)]

    @cached_property
    def frames(self) -> np.ndarray:
        """(station, 3, 3): rows that point towards the device, to the side, and along the line."""
        axes = unit(np.gradient(self.line, axis=0))
        sides = unit(np.cross(axes, self._to_device))
        return np.stack([np.cross(sides, axes), sides, axes], axis=1)

    def sections(self, stride: int) -> np.ndarray:
        """(station, towards, side, 3): the positions of the straightened view."""
        offsets = np.stack(np.meshgrid(ACROSS, ACROSS, indexing="ij"), -1)
        return self.line[::stride, None, None] + offsets @ self.frames[::stride, None, :2]

    @cached_property
    def _view(self) -> tuple[np.ndarray, np.ndarray]:
        """Hounsfield units above soft tissue, and where the scan shows them."""
        points = self.sections(1)
        shown = self.bone.shows(points)
        image = np.zeros(shown.shape, np.float32)
        image[shown] = self.bone.sample(self.bone.grid.volume(0), points[shown]) - SOFT_TISSUE
        return image.clip(0), shown

    @cached_property
    def _usual(self) -> np.ndarray:
        """The view, averaged over a vertebra's height."""
        return blurred_where(*self._view, USUAL_PITCH / 2, (0,))

    @cached_property
    def _bodies(self) -> np.ndarray:
        """From 0 to 1: where the view is as solid as a vertebral body."""
        return _broad((self._usual / MARROW_RISE).clip(0, 1))

    @cached_property
    def regularity(self) -> float:
        """The autocorrelation of what changes along the column, at the best pitch of each place."""
        image, shown = self._view
        image = blurred_where(np.sqrt(image), shown, RHYTHM_BLUR / SECTION_STEP, (1, 2))
        image, shown = image[:, CORE], shown[:, CORE]
        changes = (image - blurred_where(image, shown, RHYTHM_SLOWEST / STATION, (0,))) * shown
        products, best = changes @ changes.T, np.zeros(len(changes))
        powers = products.diagonal()
        for lag in PITCHES[len(changes) > PITCHES]:
            rows = [products.diagonal(lag), powers[lag:], powers[:-lag]]
            shared, above, below = ndimage.gaussian_filter1d(rows, USUAL_PITCH, mode="constant")
            middles = best[lag // 2 :][: len(shared)]
            np.maximum(middles, shared / np.sqrt(above * below + 1e-3), out=middles)
        best *= self._bodies.max((1, 2)) > LEAST_SOLID  # ribs repeat too
        return float(np.quantile(best, 1 - REGULAR_PART))

    @property
    def wholeness(self) -> float:
        """The share that the scan shows of the usual section's half that faces from the device."""
        return float(np.median(self._view[1][:, CORE & (ACROSS < 0)[:, None]].mean(1)))

    @property
    def is_behind(self) -> bool:
        """Whether it lies further back than the device, which no sternum or heart does."""
        return bool(self._to_device[1] < 0)

    @property
    def is_sure(self) -> bool:
        return self.regularity >= SURE

    @property
    def is_likely(self) -> bool:
        return self.is_sure or (self.is_behind and self.regularity >= LIKELY)

    @cached_property
    def discs(self) -> np.ndarray:
        """Their stations, and the line's ends. Where no end plates show, the pitch carries on."""
        return np.unique([0, *_regular_peaks(self._end_plates()), len(self.line) - 1])

    def _end_plates(self) -> np.ndarray:
        """For each station, how much broad, bright plate is near it, in standard deviations."""
        rises = (self._view[0] - self._usual).clip(0, PLATE_RISE)
        plates = _broad(ndimage.gaussian_filter1d(rises, DISC_BLUR / STATION, 0))
        signal = (self._bodies * plates)[:, ACROSS >= 0].sum((1, 2))
        signal -= ndimage.gaussian_filter1d(signal, USUAL_PITCH / 2)
        return signal / np.sqrt(ndimage.gaussian_filter1d(signal**2, USUAL_PITCH) + 1)


def _broad(view: np.ndarray) -> np.ndarray:
    return ndimage.minimum_filter(view, BODY_WIDTH, axes=(1, 2))


def blurred_where(
    image: np.ndarray, shown: np.ndarray, width: float, axes: tuple[int, ...]
) -> np.ndarray:
    """A Gaussian blur of the `shown` values alone: normalised convolution."""
    total, weight = (
        ndimage.gaussian_filter(each, width, output=np.float32, truncate=2.5, axes=axes)
        for each in (image * shown, shown)
    )
    return total / (weight + 1e-3)


def _regular_peaks(signal: np.ndarray) -> list[int]:
    """The best row of stations whose pitch changes slowly, by dynamic programming."""
    logs = np.log(PITCHES / USUAL_PITCH)
    costs = ((logs[:, None] - logs) / PITCH_CHANGE) ** 2 + (logs / PITCH_SPREAD) ** 2
    # The best total of a row that ends at each station with each pitch, and the pitch before that.
    totals = np.zeros((len(signal), len(PITCHES)))
    before = np.zeros(totals.shape, int)
    for station, gain in enumerate(signal):
        fits = station >= PITCHES
        options = totals[station - PITCHES[fits]] - costs[fits]
        totals[station, fits], before[station, fits] = options.max(1), options.argmax(1)
        totals[station] += gain
    is_last = np.arange(len(signal))[:, None] + PITCHES >= len(signal)
    station, pitch = divmod(int(np.where(is_last, totals, -np.inf).argmax()), len(PITCHES))
    row = []
    while station >= 0:
        row.append(station)
        station, pitch = station - PITCHES[pitch], before[station, pitch]
    return row[::-1]
