"""What the report and the export say about the vessel and the user's labels."""

import tempfile
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from napari_shapemaps import io
from napari_shapemaps import vessel as vessels
from napari_shapemaps.colours import (
    BRIDGED_COLOUR,
    DIAMETER_COLOUR,
    WALL_COLOUR,
)
from napari_shapemaps.ct import values_at
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.report import charts
from napari_shapemaps.report.headings import formatted_with_errors, title_and_unit
from napari_shapemaps.report.page_parts import Chapter, Chart, measure_columns
from napari_shapemaps.report.result_tables import phases_or_numbers
from napari_shapemaps.study import Study
from napari_shapemaps.vectors import unit
from napari_shapemaps.wording import capitalised

VESSEL_TABLES = {
    "sac.csv": "sac",
    "neck.csv": "neck",
    "seals.csv": "seals",
    "ostia.csv": "ostia",
    "vessel-profile.csv": "profile",
    "lumen.csv": "lumen",
}
SOFT_TISSUE_WINDOW = (-160, 340)


def vessel_tables(study: Study) -> dict[str, pd.DataFrame]:
    """By file name. The notes stand beside the figures that they limit."""
    if (vessel := study.vessel) is None:
        return {}
    tables = {name: getattr(vessel, table) for name, table in VESSEL_TABLES.items()}
    noted = ("sac.csv", "neck.csv", "seals.csv")
    return tables | {name: tables[name].assign(notes=" ".join(vessel.notes)) for name in noted}


def label_tables(study: Study, progress: Progress = silent) -> dict[str, pd.DataFrame]:
    """The measures of the user's label volumes at every visit, by file name."""
    found: dict[str, list[pd.DataFrame]] = {"label-measures.csv": [], "label-profile.csv": []}
    for visit, each in enumerate(study.studies_of_visits, 1):
        for number, labels in enumerate(measurable_labels(each), 1):
            whole = each.need_scan().whole
            scan = replace(whole, phases=phases_or_numbers(whole.phases))
            measures = vessels.measure_labels(scan, labels, progress)
            for tables, table in zip(
                found.values(), (measures.labels, measures.profile), strict=True
            ):
                tables.append(pd.DataFrame({"visit": visit, "label_volume": number, **table}))
    return {name: pd.concat(tables, ignore_index=True) for name, tables in found.items() if tables}


def measurable_labels(study: Study) -> list[LabelVolume]:
    """The label volumes that can be measured.

    Parameters
    ----------
    study
        Any.

    Returns
    -------
    list of LabelVolume
        Those that are not empty, in a 3D scan that states its voxel size.
    """
    whole = study.scan and study.scan.whole
    if not whole or whole.units != "mm" or min(whole.grid_size) < 2:
        return []
    return [labels for labels in study.label_volumes if labels.volumes.voxels.any()]


def write_surfaces(study: Study, path: Path) -> None:
    """An archive of every surface, as STL and as VTP."""
    meshes = vessels.surface_meshes(study.need_device(), study.vessel)
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as folder,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, mesh in meshes.items():
            for suffix in (".stl", ".vtp"):
                file = Path(folder, name.replace(" ", "-") + suffix)
                io.write_surface(*mesh, file)
                archive.write(file, file.name)


def vessel_chapter(study: Study) -> Chapter:
    """The values and charts of `vessel.html`."""
    vessel = study.need_vessel()
    lowest = vessel.narrowest_lumens
    values = {
        "measures": vessel,
        "headline": vessel_headline(study),
        "seal_columns": measure_columns(vessel.seals, ["length_mm", "least_mm", "most_mm"], "mm"),
        "ostium_columns": measure_columns(
            vessel.ostia, ["along_mm", "clock_deg", "diameter_mm"], "mm"
        ),
        "lowest": lowest,
        "lumen_columns": measure_columns(lowest, ["share_percent", "area_mm2", "along_mm"], "mm"),
    }
    drawings = {
        "vessel-profile": Chart(partial(charts.draw_vessel_profile, vessel=vessel), (4.6, 3.6))
    }
    if study.scan is not None:
        draw = partial(_draw_widest_section, study=study)
        drawings["widest-section"] = Chart(draw, (4.6, 3.6), (0.05, 0.05, 0.05, 0.05))
    return Chapter(values, drawings)


def vessel_headline(study: Study) -> list[dict[str, str]]:
    """The vessel's main figures, written out.

    Parameters
    ----------
    study
        With a vessel.

    Returns
    -------
    list of dict
        For each figure that is known, its `title`, `value`, `error` and `unit`.
    """
    vessel = study.need_vessel()
    sac = "Sac" if vessel.has_aneurysm else "Vessel"
    wanted = [
        (f"{sac} diameter", vessel.sac, "diameter_mm"),
        (f"{sac} volume", vessel.sac, "volume_ml"),
        ("Proximal seal", vessel.seals[:1], "length_mm"),
        (f"{capitalised(vessel.neck['artery'][0])} to fabric", vessel.neck, "artery_to_fabric_mm"),
        ("Outer neck diameter", vessel.neck, "diameter_mm"),
        ("Neck angle", vessel.neck, "angle_deg"),
    ]
    return [
        {"title": title, "value": value, "error": error, "where": ""}
        | {"unit": title_and_unit(column)[1]}
        for title, table, column in wanted
        if table[column].notna().all()
        for (value,), (error,) in [formatted_with_errors(table, column)]
    ]


def _draw_widest_section(ax: Axes, study: Study) -> None:
    vessel, volumes = study.need_vessel(), replace(study.need_scan(), crop=None).volumes
    wall = vessel.walls[0]
    at = wall.axis.station_at(vessel.sac["along_mm"][0])
    centre, tangent = wall.centreline[at], wall.axis.frames[at, 2]
    # As an axial slice is read, with the patient's left on the right.
    upright = [0, 1, 0] if abs(tangent[1]) < 0.8 else [0, 0, -1]
    tangent = tangent if tangent[2] > 0 else -tangent
    right = unit(np.cross(upright, tangent))
    axes = np.array([right, np.cross(tangent, right)])
    reach = wall.radii[at].max() + 12
    steps = np.linspace(-reach, reach, 240)
    points = centre + np.stack(np.meshgrid(1.28 * steps, steps), -1) @ axes
    box = volumes.cropped(*volumes.box_around(points, 3.0))
    image = np.ascontiguousarray(box.volume(study.need_device().phase), np.float32)
    picture = values_at(image, box.to_index(points)[..., ::-1])
    low, high = SOFT_TISSUE_WINDOW
    ax.imshow(picture, "gray", vmin=low, vmax=high, extent=reach * np.array([-1.28, 1.28, 1, -1]))
    closed = np.r_[: wall.radii.shape[1], 0]
    x, y = ((wall.points[at, closed] - centre) @ axes.T).T
    ax.plot(x, y, color=WALL_COLOUR, linewidth=1.2)
    ax.plot(x, np.where(wall.bridged[at, closed], y, np.nan), color=BRIDGED_COLOUR, linewidth=2)
    ax.plot(
        *((vessel.largest_chord - centre) @ axes.T).T,
        "-o",
        color=DIAMETER_COLOUR,
        lw=1,
        markersize=3,
    )
    ax.set_axis_off()
