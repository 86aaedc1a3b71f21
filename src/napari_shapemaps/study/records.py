"""Results as JSON records that name their arrays, and back. Only listed types are ever built."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from napari_shapemaps.imputation import ImputationComparison, SamplingCurve
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps import MapSettings, ShapeMap
from napari_shapemaps.segments import Segmentation
from napari_shapemaps.shapes import (
    Alignment,
    AppearanceModel,
    Components,
    Relation,
    ShapeModel,
    Similarity,
    TextureFrame,
)
from napari_shapemaps.study.corrections import Correction
from napari_shapemaps.study.fitted import Models
from napari_shapemaps.study.settings import Settings

# These names and the types' field names are the file format: see docs/studies.md.
RECORD_TYPES: dict[str, type] = {
    "landmarks": LandmarkSequence,
    "settings": Settings,
    "correction": Correction,
    "alignment": Alignment,
    "similarity": Similarity,
    "shape map": ShapeMap,
    "map settings": MapSettings,
    "segmentation": Segmentation,
    "models": Models,
    "components": Components,
    "shape model": ShapeModel,
    "relation": Relation,
    "appearance model": AppearanceModel,
    "texture frame": TextureFrame,
    "imputation comparison": ImputationComparison,
    "sampling curve": SamplingCurve,
}
_TYPE_NAMES = {kind: name for name, kind in RECORD_TYPES.items()}


def to_record(value: Any, place: str, arrays: dict[str, Any]) -> Any:
    """`value` as JSON. Its arrays go into `arrays`, named after their `place` in the document."""

    def each(items: Mapping[str, Any]) -> dict[str, Any]:
        return {key: to_record(item, f"{place}/{key}", arrays) for key, item in items.items()}

    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, sparse.csr_array):
        parts = {name: getattr(value, name) for name in ("data", "indices", "indptr", "shape")}
        return {"type": "sparse matrix", **each(parts)}
    if hasattr(value, "__array__"):
        stored = (name for name, array in arrays.items() if array is value)
        name = next(stored, f"{place}.npy")
        arrays[name] = value
        return {"type": "array", "file": name}
    if type(value) in _TYPE_NAMES:
        items = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"type": _TYPE_NAMES[type(value)], **each(items)}
    if isinstance(value, Mapping):
        return {"type": "mapping", "items": dict(value)}
    if isinstance(value, tuple | list):
        return [to_record(item, f"{place}/{index}", arrays) for index, item in enumerate(value)]
    return value


def from_record(record: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(record, list):
        return tuple(from_record(item, arrays) for item in record)
    if not isinstance(record, dict):
        return record
    kind = record["type"]
    if kind == "array":
        return arrays[record["file"]]
    if kind == "mapping":
        return dict(record["items"])
    items = {key: from_record(item, arrays) for key, item in record.items() if key != "type"}
    if kind == "sparse matrix":
        matrix = sparse.csr_array(
            (items["data"], items["indices"], items["indptr"]), items["shape"]
        )
        matrix.check_format()
        return matrix
    return RECORD_TYPES[kind](**items)
