"""3D Slicer's markups, .mrk.json: one example in each file."""

import json
import re
from pathlib import Path
from typing import Any, get_args

import numpy as np

from napari_shapemaps.colours import segment_rgba
from napari_shapemaps.io.landmark_formats import slicer
from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names
from napari_shapemaps.landmarks import LandmarkSequence, Ordering, example_name
from napari_shapemaps.units import MILLIMETRES, unit_name

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)
_OURS = slicer.OURS
"""The key of what Slicer has no place for. Its schema allows further keys."""

Json = dict[str, Any]


def recognises(source: Source) -> bool:
    start = source.head.startswith("{")
    return start and re.search(r'markups-schema|"markups"\s*:\s*\[', source.head) is not None


def read(source: Source) -> Content:
    document = json.loads(source.text(), strict=False)
    if not isinstance(document, dict) or not isinstance(document.get("markups"), list):
        raise source.error("has no list `markups`. Save it from 3D Slicer as .mrk.json.")
    lists = [markup for markup in document["markups"] if markup.get("type") not in ("ROI", "Plane")]
    if len(lists) < len(document["markups"]):
        source.notes.append("Regions and planes were left out.")
    points = [(markup, point) for markup in lists for point in markup.get("controlPoints", [])]
    source.is_ours = all(slicer.is_ours(point.get("id")) for _, point in points)
    # Our own files hold a list for each segment, and the ids keep the landmarks' order.
    if source.is_ours:
        points.sort(key=lambda pair: int(pair[1]["id"].rpartition("_")[2]))
        names = [str(point.get("label") or "") for _, point in points]
    else:
        names = _names(source, lists)
    units = {_units(markup) for markup in lists} or {"mm"}
    if len(units) > 1:
        raise source.error("has point lists in different units. Save them separately.")
    content = Content(
        coords=np.array([_position(source, *pair) for pair in points]).reshape(1, -1, 3),
        names=unique_names(names),
        units=units.pop(),
    )
    filled = [slicer.is_filled(str(point.get("description"))) for _, point in points]
    if any(filled):
        content["filled"] = np.array([filled])
    if ours := document.get(_OURS):
        content["example_names"] = [ours["example"]]
        content["units"] = unit_name(ours["units"])
        if ours["dimensions"] == 2:
            content["coords"] = content["coords"][..., :2]
        if ours["ordering"] in get_args(Ordering):
            content["ordering"] = ours["ordering"]
    return content


def write(example: LandmarkSequence, path: Path, segments: np.ndarray | None) -> None:
    """Slicer colours whole lists, so each segment is a list."""
    units = "mm" if example.units in MILLIMETRES else example.units
    positions, texts = slicer.positions_for_slicer(example), slicer.descriptions(example, segments)
    points = [
        {"id": f"{_OURS}_{place + 1}", "label": name, "description": texts[place]}
        | (
            {"positionStatus": "missing"}
            if np.isnan(positions[place, 0])
            else {"position": positions[place].tolist(), "positionStatus": "defined"}
        )
        for place, name in enumerate(example.names)
    ]
    groups = np.ones(len(points), int) if segments is None else segments
    markups = []
    for segment in np.unique(groups):
        colour = segment_rgba(segment)[:3].round(4).tolist()
        name = example.example_names[0]
        markups.append(
            {
                "type": "Fiducial",
                "name": name if segments is None else f"{name} {slicer.segment_name(segment)}",
                "coordinateSystem": "LPS",
                "coordinateUnits": "mm",
                "controlPoints": [points[place] for place in np.flatnonzero(groups == segment)],
                "display": {
                    "color": colour,
                    "selectedColor": colour,
                    "pointLabelsVisibility": False,
                },
            }
        )
    ours = {
        "example": example.example_names[0],
        "ordering": example.ordering,
        "units": units,
        "dimensions": example.n_dims,
    }
    document = {"@schema": _SCHEMA, "markups": markups, _OURS: ours}
    path.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


def _names(source: Source, lists: list[Json]) -> list[str]:
    """The points' labels. Among several lists, an automatic one has the number of its list too."""
    names = []
    for number, markup in enumerate(lists, 1):
        labels = [str(point.get("label") or "") for point in markup.get("controlPoints", [])]
        titles = [example_name(source.path), str(markup.get("name", ""))]
        for label, name in zip(labels, slicer.without_list_name(labels, titles), strict=True):
            names.append(name if name == label or len(lists) == 1 else f"list {number}: {name}")
    return names


def _units(markup: Json) -> str:
    stated = markup.get("coordinateUnits") or "mm"
    return unit_name(stated if isinstance(stated, str) else stated[0])


def _position(source: Source, markup: Json, point: Json) -> list[float]:
    system = str(markup.get("coordinateSystem", "LPS")).strip().upper()
    status = str(point.get("positionStatus", "defined")).strip().casefold()
    position, name = point.get("position"), point.get("label")
    if system not in ("LPS", "RAS"):
        raise source.error(f"the coordinate system {system!r} should be LPS or RAS.")
    if status not in ("defined", "undefined", "preview", "missing"):
        raise source.error(f"point {name} has the unknown status {status!r}. Save it again.")
    if status != "defined" or not position:
        return [np.nan] * 3
    if not isinstance(position, list) or len(position) != 3:
        raise source.error(f"the position of point {name} should be three numbers.")
    stated = source.numbers(["" if value is None else str(value) for value in position], None)
    return (slicer.RAS_TO_LPS * stated).tolist() if system == "RAS" else stated
