"""What is measured of the vessel around a graft, and what a user may correct of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from napari_shapemaps.colours import BRIDGED_COLOUR, LUMEN_COLOUR, WALL_COLOUR
from napari_shapemaps.intervals import stated
from napari_shapemaps.label_volume import Label, LabelVolume
from napari_shapemaps.vessel.outlines import Outline
from napari_shapemaps.volumes import VolumeSequence
from napari_shapemaps.wording import counted

LUMEN, WALL, BRIDGED = 1, 2, 3
VESSEL_LEGEND = {
    LUMEN: Label("lumen", LUMEN_COLOUR),
    WALL: Label("wall and thrombus", WALL_COLOUR),
    BRIDGED: Label("wall, bridged", BRIDGED_COLOUR),
}
BRIDGED_RIM = 2.0
"""Millimetres of a bridged wall that are marked in a label volume."""
Doubted = Literal["sac", "edge", "artery"]
# The words by which `doubts` knows a note, also in a stored study.
WAS_BRIDGED = "was bridged"
OUT_OF_THE_SCAN = "The vessel reaches out of the scan"
UNMARKED_EDGE = "No markers show the fabric's edge"
ONE_RENAL = "The other may be the lower one"
_DOUBTS = {"sac": (WAS_BRIDGED, OUT_OF_THE_SCAN), "edge": (UNMARKED_EDGE,), "artery": (ONE_RENAL,)}


@dataclass(frozen=True, eq=False)
class VesselEdits:
    """The user's corrections. They are places in the patient, so they outlast any device."""

    sections: tuple[np.ndarray, ...] = ()
    """Polygons (point, 3), each around the outer wall in one section."""
    ostia: Mapping[str, np.ndarray | None] = field(default_factory=dict)
    """By name: where the artery leaves the lumen, or None if there is no such artery."""
    fabric_edge: np.ndarray | None = None
    """Any point at the level where the fabric begins."""

    @property
    def descriptions(self) -> list[str]:
        """In words, a line for each kind."""
        lines = [f"Redrew the outer wall in {counted(len(self.sections), 'section')}"]
        lines *= bool(self.sections)
        for name, place in self.ostia.items():
            lines.append(f"{'Removed' if place is None else 'Placed'} the {name} ostium")
        return lines + ["Placed the fabric's edge"] * (self.fabric_edge is not None)


@dataclass(frozen=True, eq=False, repr=False)
class VesselMeasures:
    """The vessel around a graft, as `measure_vessel` gives it, in the device's phase.

    A column `x_unit` has a partner `x_error_unit`, which is half its 95% interval. Positions are
    `x_mm`, `y_mm` and `z_mm`, and `along_mm` runs down the aorta's own centreline.
    """

    sac: pd.DataFrame
    """One row: whether there is an `aneurysm`, and the largest diameter and the volume."""
    neck: pd.DataFrame
    """One row: the fabric's edge, its distance from the nearest artery, and the neck there."""
    profile: pd.DataFrame
    """A row for each section of the aorta."""
    ostia: pd.DataFrame
    """A row for each side branch, away from the heart."""
    seals: pd.DataFrame
    """A row for each end of the graft."""
    lumen: pd.DataFrame
    """A row for each section of each branch of the graft. Empty without contrast."""
    walls: tuple[Outline, ...]
    """The outer wall of the aorta, and then that of the artery around each limb."""
    lumens: tuple[Outline, ...]
    """Of each branch, and beyond its free ends. Empty without contrast."""
    notes: tuple[str, ...] = ()
    """What limits the figures."""

    def __repr__(self) -> str:
        return f"VesselMeasures({self.summary})"

    @property
    def has_aneurysm(self) -> bool:
        return bool(self.sac["aneurysm"].iloc[0])

    def doubts(self, figure: Doubted) -> list[str]:
        """Those of the `notes` that bear on the "sac", the fabric's "edge" or its "artery"."""
        return [note for note in self.notes if any(words in note for words in _DOUBTS[figure])]

    @property
    def summary(self) -> str:
        sac = self.sac.iloc[0]
        size = f"{stated(sac['diameter_mm'], sac['diameter_error_mm'])} mm"
        if not self.has_aneurysm:
            return f"no aneurysm found; the vessel is at most {size} wide"
        return f"sac of {size} and {stated(sac['volume_ml'], sac['volume_error_ml'])} ml"

    @property
    def largest_chord(self) -> np.ndarray:
        """(2, 3): the ends of the sac's largest diameter."""
        wall = self.walls[0]
        return wall.widest_chords[wall.axis.station_at(self.sac["along_mm"].iloc[0])]

    @property
    def narrowest_lumens(self) -> pd.DataFrame:
        """For each branch, the row of `lumen` where blood fills the least of it."""
        return self.lumen.sort_values("share_percent").drop_duplicates("branch").sort_index()

    def label_volume(self, volumes: VolumeSequence) -> LabelVolume:
        """The outlines as voxels.

        Parameters
        ----------
        volumes
            The scan, or any other grid in its millimetres.

        Returns
        -------
        LabelVolume
            Of one phase, on the box of that grid which holds the vessel: 1 is the lumen, 2 wall
            and thrombus, and 3 the rim where the wall was bridged. `on_grid_of` fills it out.
        """
        points = np.concatenate([wall.points.reshape(-1, 3) for wall in self.walls])
        box = volumes.cropped(*volumes.box_around(points, 2.0))
        labels = np.zeros(box.voxels.shape[1:], np.uint8)
        for wall in self.walls:
            wall.paint(labels, box.affine, np.where(wall.bridged, BRIDGED, WALL))
        for wall in self.walls:
            replace(wall, radii=(wall.radii - BRIDGED_RIM).clip(0)).paint(labels, box.affine, WALL)
        for lumen in self.lumens:
            lumen.paint(labels, box.affine, LUMEN)
        return LabelVolume(VolumeSequence(labels[None], box.affine), VESSEL_LEGEND)
