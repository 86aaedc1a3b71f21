"""The figures of the aorta: its profile, its sac and its neck."""

import numpy as np
import pandas as pd

from napari_shapemaps.device import Tube
from napari_shapemaps.intervals import TO_95, estimate_columns
from napari_shapemaps.vectors import XYZ, angle_between, interpolated, position_columns, unit
from napari_shapemaps.vessel.ostia import ON_THE_WALL
from napari_shapemaps.vessel.outlines import Outline
from napari_shapemaps.vessel.seals import FabricEdge

LEAST_DIAMETER = 30.0
"""Millimetres below which an aorta is not called an aneurysm, by convention."""
LEAST_SAC = 10.0
"""Millimetres by which a sac is wider than the graft's body. Two walls with a lining of thrombus
stay under that."""
NECK_LENGTH, SAC_LENGTH = 15.0, 40.0
"""Millimetres of the graft's course that give the directions of the neck and of the sac."""
COURSE_DEVIATION = 0.6
"""Millimetres by which the two ends of the neck's course err against each other."""


def section_columns(outline: Outline, prefix: str = "") -> dict[str, np.ndarray]:
    """The place and the size of each section."""
    spread = outline.diameter_deviations
    estimates = {
        "area_mm2": (outline.areas, outline.area_deviations),
        "diameter_mm": (outline.largest_diameters, spread),
        "smallest_diameter_mm": (outline.smallest_diameters, 2 * outline.deviations.mean(1)),
    }
    return {
        "along_mm": outline.axis.along,
        **position_columns(outline.centreline),
        **estimate_columns(**{prefix + name: each for name, each in estimates.items()}),
    }


def profile_table(wall: Outline) -> pd.DataFrame:
    columns = section_columns(wall, "outer_")
    return pd.DataFrame(columns | {"bridged_percent": 100 * wall.bridged.mean(1)})


def sac_table(
    wall: Outline, body: Tube, stented: tuple[float, float], ostia: pd.DataFrame
) -> pd.DataFrame:
    """From the lowest renal artery, or else over the `stented` stretch of the wall's centreline."""
    renal = ostia["along_mm"][ostia["name"].str.endswith("renal")]
    is_infrarenal = len(renal) > 0 and renal.max() < (stented[0] + stented[1]) / 2
    start, stop = (renal.max() if is_infrarenal else stented[0]), stented[1]
    along, step = wall.axis.along, wall.axis.along[1]
    shares = (np.minimum(along + step / 2, stop) - np.maximum(along - step / 2, start)).clip(0)
    within = (along > min(start, stented[0]) - step) & (along < stop + step)
    diameters = np.where(within, wall.largest_diameters, 0)
    at = int(diameters.argmax())
    # A section that is mostly bridged may in truth be the widest.
    spread = (wall.diameter_deviations + (diameters - diameters[at]) / TO_95)[within].max()
    is_sac = diameters[at] > max(LEAST_DIAMETER, 2 * np.median(body.radii) + LEAST_SAC)
    ends = wall.areas[[wall.axis.station_at(start), wall.axis.station_at(stop)]]
    volume_spread = np.hypot(wall.area_deviations @ shares, np.linalg.norm(ends))  # ends: 1 mm
    return pd.DataFrame(
        {
            "aneurysm": [bool(is_sac)],
            **estimate_columns(
                diameter_mm=(diameters[[at]], spread),
                volume_ml=(np.array([wall.areas @ shares / 1000]), volume_spread / 1000),
            ),
            **position_columns(wall.centreline[at]),
            "along_mm": along[at],
            "from_mm": start,
            "to_mm": stop,
            "volume_from": "lowest renal artery" if is_infrarenal else "fabric's edge",
            "bridged_percent": 100 * wall.bridged[within].mean(),
        }
    )


def neck_table(
    wall: Outline, body: Tube, course: Tube, edge: FabricEdge, seal: float, ostia: pd.DataFrame
) -> pd.DataFrame:
    """At the fabric's edge. `course` is the line of flow, which the angle is taken on."""
    place = body.between(edge.along, edge.along + 1).centreline[0]
    at = wall.axis.station_at(wall.along_of(place).item())
    level = course.places(place[None]).along[0]
    turn = level + np.clip(seal, NECK_LENGTH, 2 * NECK_LENGTH)
    knots = np.array([level, turn, turn + SAC_LENGTH])
    chords = unit(np.diff(interpolated(knots, course.along, course.centreline), axis=0))
    angle = angle_between(*chords) if turn + NECK_LENGTH < course.along[-1] else np.nan
    artery, distance, spread = _nearest_artery(body, edge, ostia)
    return pd.DataFrame(
        {
            **position_columns(place),
            "along_mm": wall.axis.along[at],
            "fabric_edge_from": edge.source,
            "artery": artery,
            **estimate_columns(
                artery_to_fabric_mm=(np.array([distance]), np.array([spread])),
                diameter_mm=(2 * np.sqrt(wall.areas[[at]] / np.pi), 2 * wall.deviations[at].mean()),
                angle_deg=(np.array([angle]), np.degrees(COURSE_DEVIATION / NECK_LENGTH)),
            ),
        }
    )


def _nearest_artery(body: Tube, edge: FabricEdge, ostia: pd.DataFrame) -> tuple[str, float, float]:
    """The lowest renal or arch artery, and from its lower rim down to the fabric."""
    rows = ostia[ostia["name"].str.contains("renal|subclavian|carotid|brachiocephalic")]
    if rows.empty:
        return "", np.nan, np.nan
    levels = body.places(rows[XYZ].to_numpy(float)).along
    rims = levels + rows["diameter_mm"].fillna(0).to_numpy(float) / 2
    row = rows.iloc[rims.argmax()]
    spread = np.hypot(row["position_error_mm"] / TO_95 / ON_THE_WALL, edge.deviation)
    return row["name"], edge.along - rims.max(), spread
