"""NRRD, with Slicer's sequences (.seq.nrrd) and segmentations (.seg.nrrd)."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import nrrd
import numpy as np

from napari_shapemaps.errors import ChoiceNeeded, FileError
from napari_shapemaps.io.volume_formats import stored
from napari_shapemaps.io.volume_formats.slabs import MOST_COMPONENTS, Slabs
from napari_shapemaps.io.volume_formats.slicer_segments import (
    label_sequence_fields,
    legend_in,
    segment_fields,
)
from napari_shapemaps.label_volume import LabelLegend
from napari_shapemaps.progress import Progress
from napari_shapemaps.units import MILLIMETRES, unit_name
from napari_shapemaps.volumes import VolumeSequence

_SIGNS_TO_LPS = {
    "left-posterior-superior": (1, 1, 1),
    "lps": (1, 1, 1),
    "lpst": (1, 1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "ras": (-1, -1, 1),
    "rast": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
    "las": (1, -1, 1),
    "last": (1, -1, 1),
}
_SPATIAL_KINDS = {"domain", "space", "???", "none"}
_PHASE_KINDS = {"list", "time", "vector", "scalar", *_SPATIAL_KINDS}
_PHASE_WORDS = (
    r"(sys|dias)tol(e|ic)|(in|ex)(hale|spiration)|phase|frame|time|early|mid|late|end|peak|rest"
    r"|stress|pre|post|ms|ed|es|[a-z]"
)
_PLAIN_PHASE_NAME = re.compile(
    rf"(?:(?:{_PHASE_WORDS})(?![a-z])|\d{{1,4}}(?:\.\d++)?(?!\d)|[-_ %])"
    "{1,5}",
    re.IGNORECASE,
)
"""Other text is free, and may name the patient."""


def read(path: Path, layer: str | None = None, components: str | None = None) -> VolumeSequence:
    header, start = read_header(path)
    axis = _phase_axis(path, header)
    doubtful = axis is not None and _may_be_vectors(path, header, axis)
    if doubtful and components != "phases":
        question = "holds colours or vectors, it seems. Export one grey value for each voxel."
        choices = {"phases": "the values of each voxel are phases after all"}
        raise ChoiceNeeded(path, question, "components", choices)
    slabs = _slabs(path, header, start, axis)
    answers = {"components": "phases"} if doubtful else {}
    volumes = VolumeSequence(
        slabs,
        _affine(header, axis),
        read_options=answers,
        orientation_assumed=not _is_oriented(header),
        voxel_size_unknown=header.get("voxel size") == "unknown"
        or not header.keys() & {"space directions", "spacings"},
    )
    if len(slabs) > 1 and "Segment0_ID" in header:
        return _one_layer(path, volumes, layer)
    names = _phase_names(header, axis)
    if len(names) == len(slabs) and all(map(_PLAIN_PHASE_NAME.fullmatch, names)):
        volumes = replace(volumes, phases=names, phase_source="the sequence's index values")
    modality = header.get("modality", "").upper()
    return replace(
        volumes,
        modality=modality if modality in ("CT", "MR") else "",
        ordering="sequence" if header.get("ordering") == "sequence" else "cycle",
        heart_rate=float(header["heart rate"]) if "heart rate" in header else None,
    )


def read_header(path: Path) -> tuple[dict[str, Any], int]:
    """The fields, and where they end. Left to itself, pynrrd drops all letters but ASCII."""
    with path.open("rb") as file:
        return nrrd.read_header(line.decode(errors="replace") for line in file), file.tell()


def legend(path: Path) -> LabelLegend | None:
    return legend_in(read_header(path)[0])


def write(
    volumes: VolumeSequence, path: Path, progress: Progress, legend: LabelLegend | None
) -> None:
    dtype = stored.storable_type(volumes.voxels.dtype)
    sequence = volumes.n_phases > 1 or path.name.lower().endswith(".seq.nrrd")
    sizes = (*volumes.grid_size, volumes.n_phases) if sequence else volumes.grid_size
    phase_direction, phase_kind = (" none", " list") if sequence else ("", "")
    lines = [
        "NRRD0005",
        "type: " + {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name),
        f"dimension: {len(sizes)}",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, sizes))}",
        f"space directions: {nrrd.format_matrix(volumes.affine[:3, :3].T)}{phase_direction}",
        f"kinds: domain domain domain{phase_kind}",
        "endian: little",
        "encoding: gzip",
        f"space origin: {nrrd.format_vector(volumes.affine[:3, 3])}",
    ]
    if volumes.modality:
        lines.append(f"modality:={quote(volumes.modality)}")
    if volumes.heart_rate:
        lines.append(f"heart rate:={volumes.heart_rate:g}")
    if volumes.orientation_assumed:
        lines.append("orientation:=assumed")
    if volumes.voxel_size_unknown:
        lines.append("voxel size:=unknown")
    if legend is not None:
        lines += label_sequence_fields(legend) if sequence else segment_fields(legend, sizes)
    if sequence:
        lines += [
            'labels: "" "" "" "phase"',
            f"axis 3 index type:={_index_type(volumes.phases)}",
            f"axis 3 index values:={' '.join(map(quote, volumes.phases))}",
            f"ordering:={volumes.ordering}",
        ]
    with path.open("wb") as file:
        file.write("\n".join([*lines, "", ""]).encode())
        with stored.gzip_writer(file) as stream:
            stored.write_phases(stream, volumes.voxels, progress)


def _index_type(phases: Sequence[str]) -> str:
    """Slicer sorts a sequence by numeric index values, and keeps the order of textual ones."""
    numeric = all(name.replace(".", "", 1).isdecimal() for name in phases)
    return "numeric" if numeric and (np.diff([*map(float, phases)]) > 0).all() else "text"


def _phase_names(header: dict[str, Any], axis: int | None) -> list[str]:
    """As Slicer's sequences and its older multi-volumes give them."""
    if "MultiVolume.FrameLabels" in header:
        names = [f"{float(name):g}" for name in header["MultiVolume.FrameLabels"].split(",")]
        unit = header.get("MultiVolume.FrameIdentifyingDICOMTagUnits")
    else:
        names = [unquote(name) for name in header.get(f"axis {axis} index values", "").split()]
        unit = dict(enumerate(header.get("units", ()))).get(axis or 0)
    suffix = {"%": "%", "ms": " ms"}.get(unit or "", "")
    return [name + suffix if name[-1:].isdecimal() else name for name in names]


def _directions(header: dict[str, Any]) -> list[np.ndarray | None]:
    """Each axis's step in space, or None if it has none."""
    steps = header.get("space directions", [None] * header["dimension"])
    return [None if step is None or np.isnan(step).any() else np.array(step) for step in steps]


def _phase_axis(path: Path, header: dict[str, Any]) -> int | None:
    """The axis that is not spatial, counted from the fastest."""
    dimension = header["dimension"]
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * dimension)]
    axes = {axis for axis, kind in enumerate(kinds) if kind not in _SPATIAL_KINDS}
    if "space directions" in header:
        axes |= {axis for axis, step in enumerate(_directions(header)) if step is None}
    if not axes and dimension == 4:
        axes = {0 if _starts_with_components(header) else 3}
    if len(axes) > 1 or not set(kinds) <= _PHASE_KINDS or dimension - len(axes) not in (2, 3):
        raise FileError(
            path,
            f"has the axes {', '.join(kinds)}. Export grey values with two or three axes in "
            "space and at most one for the phases.",
        )
    return min(axes, default=None)


def _starts_with_components(header: dict[str, Any]) -> bool:
    """Whether a header that describes no axis has sizes such as 3 512 512 400."""
    first, *others = header["sizes"]
    return "space directions" not in header and 1 < first <= MOST_COMPONENTS < min(others[:2]) / 4


def _may_be_vectors(path: Path, header: dict[str, Any], axis: int) -> bool:
    """ITK writes colours, displacements and the sequences that it has read all as vectors."""
    signs = (f"axis {axis} index", "MultiVolume.", "Segment0_")
    if any(key.startswith(signs) for key in header) or path.name.lower().endswith(".seq.nrrd"):
        return False
    if any(key.startswith("DWMRI_") for key in header):
        return True
    if "kinds" in header and header["kinds"][axis].lower() not in _SPATIAL_KINDS:
        return header["kinds"][axis].lower() == "vector"
    return axis == 0 and _starts_with_components(header)


def _slabs(path: Path, header: dict[str, Any], start: int, axis: int | None) -> Slabs:
    sizes = header["sizes"].tolist()
    n_phases = 1 if axis is None else sizes.pop(axis)
    x, y, z = (*sizes, 1)[:3]
    dtype = _voxel_type(header)
    fields = {name.replace(" ", ""): value for name, value in header.items()}
    streamed = header["encoding"] in ("raw", "gzip", "gz") and axis in (None, 0, len(sizes))
    if streamed and not fields.get("lineskip") and not fields.get("byteskip"):
        return stored.stored_slabs(
            path.parent / fields.get("datafile", path.name),
            (n_phases, z, y, x),
            dtype,
            start=0 if "datafile" in fields else start,
            deflated=header["encoding"] != "raw",
            interleaved=axis == 0,
        )
    return stored.deferred_slabs(path, (n_phases, z, y, x), dtype, partial(_load, path, axis))


def _load(path: Path, axis: int | None) -> np.ndarray:
    voxels, _ = nrrd.read(str(path), index_order="C")
    return voxels if axis is None else np.moveaxis(voxels, -1 - axis, 0)


def _voxel_type(header: dict[str, Any]) -> np.dtype:
    """NRRD has some forty names for ten types. Let pynrrd tell, by reading a single voxel."""
    one = {"type": header["type"], "dimension": 1, "sizes": np.ones(1, int), "encoding": "ascii"}
    dtype = nrrd.read_data(one, BytesIO(b"0")).dtype
    return dtype.newbyteorder(">" if header.get("endian") == "big" else "<")


def _space(header: dict[str, Any]) -> str:
    return header.get("space", "").lower().removesuffix("-time")


def _is_oriented(header: dict[str, Any]) -> bool:
    """Spaces such as scanner-xyz and 3D-right-handed do not say how the patient lies."""
    is_stated = _space(header) in _SIGNS_TO_LPS and "space directions" in header
    return is_stated and header.get("orientation") != "assumed"


def _affine(header: dict[str, Any], phase_axis: int | None) -> np.ndarray:
    affine = np.eye(4)
    spatial = [axis for axis in range(header["dimension"]) if axis != phase_axis]
    steps = _directions(header)
    for column, axis in enumerate(spatial):
        if (step := steps[axis]) is not None:
            affine[: min(3, len(step)), column] = step[:3]
        elif "spacings" in header:
            affine[column, column] = np.nan_to_num(header["spacings"][axis], nan=1.0)
    if len(spatial) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    origin = np.nan_to_num(header.get("space origin", np.zeros(3))[:3])
    affine[: len(origin), 3] = origin
    affine[:3] *= np.array(_SIGNS_TO_LPS.get(_space(header), (1, 1, 1)))[:, None]
    affine[:3] *= MILLIMETRES.get(unit_name(header.get("space units", ["mm"])[0].strip('"')), 1.0)
    return affine


def _one_layer(path: Path, volumes: VolumeSequence, layer: str | None) -> VolumeSequence:
    """Overlapping segments are stored in layers, which look like phases but are not."""
    slabs = volumes.voxels
    if layer is None or layer not in volumes.phases:
        choices = {name: f"layer {name} of the segmentation" for name in volumes.phases}
        raise ChoiceNeeded(path, "holds overlapping segments. Which layer?", "layer", choices)
    read = partial(_read_layer, slabs, volumes.phases.index(layer))
    chosen = replace(slabs, shape=(1, *slabs.shape[1:]), read=read)
    return replace(volumes, voxels=chosen, phases=(), read_options={"layer": layer})


def _read_layer(slabs: Slabs, layer: int, phase: int, slices: range) -> np.ndarray:
    return slabs.read(layer, slices)
