"""Writing triangle meshes."""

from os import PathLike
from pathlib import Path

import numpy as np

from napari_shapemaps.atomic import atomic_path
from napari_shapemaps.errors import FileError


def write_surface(vertices: np.ndarray, triangles: np.ndarray, path: str | PathLike[str]) -> None:
    """Write a surface as binary STL or as VTK PolyData.

    Parameters
    ----------
    vertices
        (vertex, 3), in LPS millimetres.
    triangles
        (triangle, 3): indices of vertices, anticlockwise as seen from outside.
    path
        Ending in `.stl` or `.vtp`.
    """
    writer = {".stl": _write_stl, ".vtp": _write_vtp}.get(Path(path).suffix)
    if writer is None:
        raise FileError(path, "cannot hold a surface. End its name in .stl or .vtp.")
    with atomic_path(path) as draft:
        writer(np.asarray(vertices, np.float32), np.asarray(triangles, np.int32), draft)


def _write_stl(vertices: np.ndarray, triangles: np.ndarray, path: Path) -> None:
    from trimesh import Trimesh

    Trimesh(vertices, triangles, process=False).export(path)


def _write_vtp(vertices: np.ndarray, triangles: np.ndarray, path: Path) -> None:
    from pyevtk.vtk import VtkFile, VtkPolyData

    points, corners = vertices.ravel(), triangles.ravel()
    ends = np.arange(3, len(corners) + 1, 3, dtype=np.int32)
    file = VtkFile(str(path.with_suffix("")), VtkPolyData)
    file.openGrid()
    file.openPiece(npoints=len(vertices), npolys=len(triangles))
    file.openElement("Points")
    file.addHeader("points", "float32", len(vertices), 3)
    file.closeElement("Points")
    file.openElement("Polys")
    file.addData("connectivity", corners)
    file.addData("offsets", ends)
    file.closeElement("Polys")
    file.closePiece()
    file.closeGrid()
    file.appendData(points).appendData(corners).appendData(ends)
    file.save()
