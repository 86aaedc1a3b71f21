"""Each band's centre, axis and size over the phases, as measured and with errors drawn."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from napari_shapemaps.device.measure.static_errors import StaticErrors
from napari_shapemaps.device.track.bands import OVAL, SHIFT, STRETCH, TURN, WIDEN, Bands
from napari_shapemaps.device.track.motion_field import MotionField
from napari_shapemaps.vectors import unit

DRAWS = 128
"""These give an interval's width to about 6%."""


@dataclass(frozen=True, eq=False)
class BandCycle:
    """Arrays are (phase, draw, band, ...), as `ranges` takes them. They have no gaps."""

    bands: Bands
    shifts: np.ndarray
    """Of the centre, from where it was found."""
    axes: np.ndarray
    widenings: np.ndarray
    """Of the diameter, likewise."""
    ovalities: np.ndarray
    """Half the difference between the largest and the smallest diameter."""
    heights: np.ndarray
    gaps: np.ndarray
    """(phase, 1, band): NaN where the band is lost, and 0 elsewhere."""
    static: StaticErrors

    @classmethod
    def of(cls, field: MotionField, static: StaticErrors) -> Self:
        bands, rng = field.bands, np.random.default_rng(0)
        errors = static.errors(DRAWS, rng) + field.errors(DRAWS, rng)
        errors += rng.choice([-1, 1], (DRAWS, 1, 1)) * field.own_beat
        modes = field.modes[:, None] + np.insert(errors, 0, 0, axis=1)
        _, frames, radii, ovals, heights = map(
            np.array, zip(*(band.shape for band in bands.all), strict=True)
        )
        swing = np.cross(modes[..., TURN] / radii[:, None], frames[:, 2])
        arc = np.cross(modes[..., TURN] / radii[:, None], swing) / 2
        return cls(
            bands=bands,
            shifts=modes[..., SHIFT],
            axes=unit(frames[:, 2] + swing + arc),
            widenings=2 * modes[..., WIDEN],
            ovalities=2 * np.linalg.norm(ovals + modes[..., OVAL], axis=-1),
            heights=heights * (1 + modes[..., STRETCH] / radii),
            gaps=np.where(field.lost, np.nan, 0)[:, None],
            static=static,
        )

    def of_rings(self) -> tuple[np.ndarray, ...]:
        """The rings' centres, axes, diameters, ovalities and heights, with NaN in the gaps."""
        bands, gaps = self.bands, self.gaps
        curves = (
            bands.centres + self.shifts + gaps[..., None],
            self.axes + gaps[..., None],
            2 * bands.radii + self.widenings + gaps,
            self.ovalities + gaps,
            self.heights + gaps,
        )
        return tuple(curve[:, :, : len(bands.device.rings)] for curve in curves)
