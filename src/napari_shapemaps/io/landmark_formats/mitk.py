"""MITK point sets, .mps: time steps of numbered points."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from napari_shapemaps.io.landmark_formats.source import Content, Source


def recognises(source: Source) -> bool:
    return source.head.startswith("<") and "<point_set_file" in source.head


def read(source: Source) -> Content:
    steps: dict[int, dict[tuple[int, int], np.ndarray]] = {}
    point_sets = ElementTree.parse(source.path).findall("point_set")
    for number, point_set in enumerate(point_sets, 1):
        for series in point_set.findall("time_series") or [point_set]:
            step = steps.setdefault(_whole(source, series.findtext("time_series_id", "0")), {})
            matrix, offset = _geometry(source, series)
            for point in series.findall("point"):
                key = number, _whole(source, point.findtext("id", ""))
                if key in step:
                    raise source.error(f"has point {key[1]} twice in one time step.")
                stored = source.numbers([point.findtext(axis, "") for axis in "xyz"], None)
                step[key] = matrix @ stored + offset
    keys = sorted({key for step in steps.values() for key in step})
    source.check_size(len(steps) * len(keys))
    columns = {key: column for column, key in enumerate(keys)}
    coords = np.full((len(steps), len(keys), 3), np.nan)
    for row, time in enumerate(sorted(steps)):
        for key, position in steps[time].items():
            coords[row, columns[key]] = position
    several = len(point_sets) > 1
    names = [f"set {owner}: {point}" if several else str(point) for owner, point in keys]
    content = Content(coords=coords, names=names, units="mm")
    if len(steps) > 1:
        content["example_names"] = [str(time) for time in sorted(steps)]
    return content


def _whole(source: Source, text: str) -> int:
    number = source.numbers([text], None)[0]
    if not number.is_integer():
        raise source.error(f"the id {text[:40]!r} should be a whole number.")
    return int(number)


def _geometry(source: Source, series: Element) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and offset that take a step's stored points to the world."""
    matrix, offset = np.eye(3), np.zeros(3)
    if (stated := series.find("Geometry3D/IndexToWorld")) is not None:
        entries = [stated.get(f"m_{row}_{column}", "") for row, column in np.ndindex(3, 3)]
        matrix = np.reshape(source.numbers(entries, None), (3, 3))
    if (stated := series.find("Geometry3D/Offset")) is not None:
        offset = np.array(source.numbers([stated.get(axis, "") for axis in "xyz"], None))
    if np.isnan(matrix).any() or np.isnan(offset).any():
        raise source.error("has an incomplete Geometry3D. Save it again from MITK.")
    return matrix, offset
