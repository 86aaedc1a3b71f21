"""MeshLab's picked points, .pp."""

from xml.etree import ElementTree

import numpy as np

from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names


def recognises(source: Source) -> bool:
    return source.head.startswith("<") and "PickedPoints" in source.head[:1000]


def read(source: Source) -> Content:
    points = ElementTree.parse(source.path).findall("point")
    coords = np.full((1, len(points), 3), np.nan)
    for place, point in enumerate(points):
        if point.get("active", "1").strip() != "0":  # a template's point that was not placed
            coords[0, place] = source.numbers([point.get(axis, "") for axis in "xyz"], None)
    return Content(coords=coords, names=unique_names(point.get("name", "") for point in points))
