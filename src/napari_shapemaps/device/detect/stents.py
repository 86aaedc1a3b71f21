"""Which stretches of a tube are stented, and whether that is beyond doubt.

Bone and calcium have bright walls too. But a stent's is alike all the way round, rougher than what
lies beside it, and either made of wire that goes around it or attached to one that is.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from napari_shapemaps.ct import SmoothedScan, values_at
from napari_shapemaps.device.detect.branching import touch
from napari_shapemaps.device.detect.cylinders import USUAL_GAP, longest_gap
from napari_shapemaps.device.detect.lap_choice import (
    BRIDGING,
    CLEAR,
    FAINTEST,
    VERY_CLEAR,
    true_laps,
)
from napari_shapemaps.device.detect.pursuit import Lap
from napari_shapemaps.device.detect.wire_pattern import WirePattern, blurred, sampled
from napari_shapemaps.device.tubes import SECTORS, Tube

SURE_FIT = 0.75
"""The correlation of a lap that makes its tube a stent."""
MESH_FIT = 0.85
"""Likewise of a row of a mesh that shows how far the mesh reaches."""
LIKE_THE_REST, AS_TEXTURED = 0.5, 0.7
"""Of the wall's usual brightness and detail: what a stented place has at least."""
DARK_SECTORS = 2
"""That a stented stretch may have, as at a fenestration or under a streak."""
LOPSIDED, EVEN, VERY_EVEN = 0.225, 0.28, 0.6
"""The least brightness of a stent's dimmer places over its brighter ones: with clear laps, as a
branch, and alone. Thick slices dim the top and bottom of a level bridging stent to about 0.35."""
THINNEST_BRANCH = 0.25
"""Of its parent's brightness: that of wire half as thick."""
WATER = 0.0
"""Hounsfield units that blood, thrombus and a vessel's wall exceed, and fat does not."""
TEXTURED = 0.1
"""The detail of a wall of wire over its brightness, at least. The shell of a bone has half that."""
STANDS_OUT, STANDS_CLEAR = 1.3, 1.6
"""The least `WirePattern.standing_out`, with laps and without."""
UNLIKE_A_RIB, STANDS_ALONE = 2.4, 4.0
"""Likewise of a mesh by itself, and of one that is short or whose cells the blur fills. The shell
of a rib reaches 1.6."""
BRIGHT_MESH = 130.0
"""Hounsfield units above its blood from which a narrow wall need not stand out as wire does."""
SAME_BLOOD = 50.0
"""Hounsfield units by which the blood in a branch may differ from that in its parent."""
BLOOMING = 0.08
"""Of a narrow wall's brightness: what its lumen gains, for each square pixel of blur."""
SOLID = 0.4
"""Of its brightness: what a shell keeps nearly everywhere, and wire does not between its struts."""
SHORTEST, SHORTEST_ALONE = 16.0, 24.0
"""Millimetres of a stent without laps: as a branch, and as an open mesh by itself."""
LEAST_TURNS = 1.5
"""Of sure laps in a stent. One loop alone could be a sternal wire."""
ZIGZAG = 8, 4.0
"""The crowns and the height in millimetres beyond which one loop is a stent's all the same."""
WITH_LAPS, OF_A_MESH = 0.7, 0.6
"""What is left of the demands on texture where laps show, and on likeness along a mesh."""


@dataclass(frozen=True, eq=False)
class Stent:
    """A stretch of tube that may be one. Its `pattern` reaches past both of its ends."""

    pattern: WirePattern
    laps: list[Lap]
    rows: slice
    """Of the pattern: the stented ones."""
    blood: float
    """Hounsfield units along its centreline."""

    @classmethod
    def along(cls, scan: SmoothedScan, tube: Tube) -> list[Self]:
        # Cylinders stop short of a last hoop, or of the half turn in which a helix ends.
        pattern = WirePattern.of(scan, tube.lengthened(min(USUAL_GAP / 2, 1.5 * tube.radii.min())))
        laps = true_laps(pattern) if np.quantile(pattern.standing_out, 0.8) > STANDS_OUT else []
        blood = values_at(scan.image, scan.region.to_index(pattern.wall.tube.centreline))
        stents = []
        for rows in _stented_rows(pattern, laps):
            own = [lap for lap in laps if rows.start <= np.median(lap.pixels[:, 0]) < rows.stop]
            stents.append(cls(pattern, own, rows, float(np.median(blood[rows]))))
        return stents

    @cached_property
    def tube(self) -> Tube:
        whole = self.pattern.wall.tube
        return whole.between(whole.along[self.rows.start], whole.along[self.rows.stop - 1])

    @cached_property
    def is_sure(self) -> bool:
        """Whether it is a stent even if it stands alone."""
        sure = [lap for lap in self.laps if lap.fit > SURE_FIT and lap.way.cost < CLEAR]
        turns = sum(np.ptp(lap.pixels[:, 1]) for lap in sure) / self.pattern.wire.shape[1]
        is_zigzag = any(
            len(it.way.crowns) > ZIGZAG[0]
            and it.way.apex.height > ZIGZAG[1]
            and it.way.cost < VERY_CLEAR
            for it in sure
        )
        if turns > LEAST_TURNS or is_zigzag:
            is_textured = self.texture > WITH_LAPS * TEXTURED and self.standing_out > STANDS_OUT
            return is_textured and self.evenness > LOPSIDED
        is_open = np.quantile(self.pattern.wall.excess[self.rows], 0.3) < SOLID * self.brightness
        is_clear = is_open and self.evenness > VERY_EVEN and self.tube.along[-1] > SHORTEST_ALONE
        return self.may_be_a_mesh and (
            is_clear or (self.is_dense and self.standing_out > STANDS_ALONE)
        )

    @property
    def may_be_a_mesh(self) -> bool:
        return self.may_be_a_branch and self.standing_out > UNLIKE_A_RIB

    @cached_property
    def may_be_a_branch(self) -> bool:
        """Whether it shows a stent's struts, which is enough if it is attached to one."""
        is_fine_mesh = np.median(self.tube.radii) < BRIDGING and self.rise > BRIGHT_MESH
        is_wire = self.standing_out > (STANDS_OUT if is_fine_mesh else STANDS_CLEAR)
        return is_wire and self.texture > TEXTURED and self.is_bright_tube

    @cached_property
    def is_bright_tube(self) -> bool:
        """Whether it is long enough to judge, with a wall all round that noise would not give."""
        is_wall = self.rise > FAINTEST and self.standing_out > 1 and self.evenness > EVEN
        return is_wall and self.tube.along[-1] > SHORTEST

    @cached_property
    def is_dense(self) -> bool:
        """Whether it is a wide wall of struts that have merged in the blur.

        A porcelain aorta is as smooth, but it is the vessel's own wall, and has fat around it.
        """
        is_wall = self.rise > BRIGHT_MESH and self.standing_out > STANDS_CLEAR
        is_large = np.median(self.tube.radii) > BRIDGING and self.tube.along[-1] > SHORTEST
        is_in_tissue = min(self.blood, np.median(self.pattern.wall.outside[self.rows])) > WATER
        return bool(is_wall and is_large and is_in_tissue and self.evenness > VERY_EVEN)

    def branches_from(self, parent: Self) -> bool:
        is_metal = self.brightness > THINNEST_BRANCH * parent.brightness
        return (self.may_be_a_branch or self.is_dense) and is_metal and self.leads_from(parent)

    def leads_from(self, parent: Self) -> bool:
        """Whether it is a bright tube that goes on from a stent with its blood, as no rib does."""
        more = self.blood - parent.blood
        # A narrow lumen reads higher, for its wall blooms into it. Only a clotted one reads lower.
        is_blood = more < SAME_BLOOD + self.brightness * BLOOMING * self.pattern.width**2
        is_blood &= more > -SAME_BLOOD - parent.blood / 10 or self.standing_out > UNLIKE_A_RIB
        return is_blood and self.is_bright_tube and touch(self.tube, parent.tube)

    @cached_property
    def rise(self) -> float:
        """Hounsfield units from its blood up to its wall. A bare artery is brightest inside."""
        tops = self.pattern.sector_tops(self.pattern.wall.values)
        return float(np.median(tops[self.rows])) - self.blood

    @cached_property
    def brightness(self) -> float:
        """Hounsfield units by which its wire stands out."""
        return float(np.quantile(self.pattern.wall.excess[self.rows], 0.9))

    @cached_property
    def standing_out(self) -> float:
        return float(np.median(self.pattern.standing_out[self.rows]))

    @cached_property
    def evenness(self) -> float:
        tops = self.pattern.sector_tops(self.pattern.excess)[self.rows]
        dim, bright = np.quantile(tops, [0.15, 0.6])
        return float(dim / max(bright, 1))

    @cached_property
    def texture(self) -> float:
        detail = np.sqrt(blurred(self.pattern.detail[self.rows] ** 2, 6))
        brightness = np.quantile(self.pattern.wall.ridge[self.rows], 0.9)
        return float(np.quantile(detail, 0.2) / max(brightness, 1))

    def unresolved(self, points: np.ndarray) -> np.ndarray:
        """Which of some points on its wall lie where no ring or helix does."""
        wall = self.pattern.wall
        rows = wall.tube.places(points).along / wall.row_step
        resolved = _rows_of([lap for lap in self.laps if lap.way.course != "mesh"], len(wall.ridge))
        resolved = ndimage.binary_dilation(resolved, iterations=round(3 * self.pattern.width))
        return ~resolved[rows.round().astype(int).clip(0, len(resolved) - 1)]

    def hides(self, points: np.ndarray) -> np.ndarray:
        """Which points lie under calcium or a marker."""
        pixels, depths = self.pattern.wall.to_pixels(points)
        hidden = (self.pattern.hidden & self.pattern.wall.shown).astype(np.float32)
        return (sampled(hidden, pixels) > 0.5) & (np.abs(depths) < 3)


def _rows_of(laps: list[Lap], count: int) -> np.ndarray:
    rows = np.zeros(count, bool)
    for lap in laps:
        rows[max(int(lap.pixels[:, 0].min()), 0) : max(int(lap.pixels[:, 0].max()) + 2, 0)] = True
    return rows


def _stented_rows(pattern: WirePattern, laps: list[Lap]) -> list[slice]:
    """The stretches that have laps, or that are all around like the rest of the wall."""
    wall, count, tops = pattern.wall, len(pattern.wire), pattern.sector_tops
    of_laps = _rows_of(
        [lap for lap in laps if lap.way.course != "mesh" or lap.fit > MESH_FIT], count
    )
    has_rings = of_laps.any() and any(lap.way.course != "mesh" for lap in laps)
    levels = np.median(pattern.excess, axis=1)
    typical = of_laps if has_rings else levels >= np.median(levels)
    # Rings end where they end. A mesh may open up or get thinner, and has nothing to mark its end.
    bright, textured = np.multiply([LIKE_THE_REST, AS_TEXTURED], 1 if has_rings else OF_A_MESH)
    is_bright = pattern.excess > bright * max(np.quantile(tops(pattern.excess)[typical], 0.3), 1)
    has_wall = tops(is_bright & wall.shown, 0).sum(1) >= SECTORS / 4
    textures = tops(np.sqrt(blurred(pattern.detail**2, 3)) * wall.shown, 1.5)
    is_like = tops(is_bright) & (textures > textured * np.quantile(textures[typical], 0.3))
    surrounded = (is_like | tops(~wall.shown, 0)).sum(1) >= SECTORS - DARK_SECTORS
    stented = np.flatnonzero(of_laps | (has_wall & surrounded & (is_like.mean(1) > 0.5)))
    gap = longest_gap(np.median(wall.tube.radii)) / wall.row_step
    runs = np.split(stented, np.flatnonzero(np.diff(stented) > gap) + 1)
    return [slice(run[0], run[-1] + 1) for run in runs if len(run) > 2]
