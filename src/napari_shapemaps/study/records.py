"""Results as JSON records that name their arrays, and back. Only listed types are ever built."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from napari_shapemaps.device import Branch, Device, DeviceMeasures, OtherMetal, Ring, Tube
from napari_shapemaps.imputation import ImputationComparison, SamplingCurve
from napari_shapemaps.label_volume import LabelVolume
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps import MapSettings, ShapeMap
from napari_shapemaps.reformat import Calliper
from napari_shapemaps.segments import Segmentation
from napari_shapemaps.shapes import (
    Alignment,
    AppearanceModel,
    Components,
    Modularity,
    Relation,
    ShapeModel,
    Similarity,
    TextureFrame,
)
from napari_shapemaps.study.fitted import FittedModels, ModuleTests, Sliding
from napari_shapemaps.study.label_runs import LabelRuns
from napari_shapemaps.study.migrations import device_of_format_2
from napari_shapemaps.study.segment_corrections import Correction
from napari_shapemaps.study.stage_settings import Settings
from napari_shapemaps.vessel import Outline, VesselEdits, VesselMeasures
from napari_shapemaps.visits import Change, Registration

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
    "models": FittedModels,
    "components": Components,
    "shape model": ShapeModel,
    "relation": Relation,
    "sliding": Sliding,
    "module tests": ModuleTests,
    "modularity": Modularity,
    "appearance model": AppearanceModel,
    "texture frame": TextureFrame,
    "imputation comparison": ImputationComparison,
    "sampling curve": SamplingCurve,
    "device": Device,
    "branch": Branch,
    "tube": Tube,
    "ring": Ring,
    "other metal": OtherMetal,
    "device measures": DeviceMeasures,
    "vessel measures": VesselMeasures,
    "outline": Outline,
    "vessel edits": VesselEdits,
    "label runs": LabelRuns,
    "calliper": Calliper,
    "change": Change,
    "registration": Registration,
}
_TYPE_NAMES = {kind: name for name, kind in RECORD_TYPES.items()}


class Arrays(dict[str, Any]):
    """The arrays to store, by file name. One that occurs twice is stored once."""

    def __init__(self) -> None:
        super().__init__()
        self._names: dict[int, str] = {}

    def add(self, array: Any, place: str) -> str:
        name = self._names.setdefault(id(array), f"{place}.npy")
        self[name] = array
        return name


def to_record(value: Any, place: str, arrays: Arrays) -> Any:
    """`value` as JSON. Its arrays go into `arrays`, named after their `place` in the document."""

    def each(items: Mapping[str, Any]) -> dict[str, Any]:
        return {key: to_record(item, f"{place}/{key}", arrays) for key, item in items.items()}

    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, sparse.csr_array):
        parts = {name: getattr(value, name) for name in ("data", "indices", "indptr", "shape")}
        return {"type": "sparse matrix", **each(parts)}
    if isinstance(value, pd.DataFrame):
        return {"type": "table", "columns": each({n: _column(c) for n, c in value.items()})}
    if isinstance(value, LabelVolume):
        return to_record(LabelRuns.of(value), place, arrays)
    if hasattr(value, "__array__"):
        return {"type": "array", "file": arrays.add(value, place)}
    if type(value) in _TYPE_NAMES:
        items = {field.name: getattr(value, field.name) for field in fields(value)}
        return {"type": _TYPE_NAMES[type(value)], **each(items)}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) for key in value):
            return {"type": "mapping", "items": each(value)}
        return {"type": "mapping", "pairs": to_record([*value.items()], place, arrays)}
    if isinstance(value, tuple | list):
        return [to_record(item, f"{place}/{index}", arrays) for index, item in enumerate(value)]
    return value


def from_record(record: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value that `to_record` made this record of."""

    def each(items: Mapping[str, Any]) -> dict[str, Any]:
        return {key: from_record(item, arrays) for key, item in items.items()}

    if isinstance(record, list):
        return tuple(from_record(item, arrays) for item in record)
    if not isinstance(record, dict):
        return record
    kind = record["type"]
    if kind == "array":
        return arrays[record["file"]]
    if kind == "mapping":
        pairs = "pairs" in record
        return dict(from_record(record["pairs"], arrays)) if pairs else each(record["items"])
    if kind == "table":
        return pd.DataFrame(each(record["columns"]))
    items = each({key: item for key, item in record.items() if key != "type"})
    if kind == "sparse matrix":
        matrix = sparse.csr_array(
            (items["data"], items["indices"], items["indptr"]), items["shape"]
        )
        matrix.check_format()
        return matrix
    if kind == "branch" and "role" not in items:
        return items  # of format 2: the device that holds it makes a branch of it
    if kind == "device" and "reviewed" not in items:
        return device_of_format_2(items)
    value = RECORD_TYPES[kind](**items)
    return value.label_volume() if isinstance(value, LabelRuns) else value


def _column(values: pd.Series) -> Any:
    """An array of numbers, or a list of anything else, so that nothing is ever pickled."""
    array = values.to_numpy()
    return [None if pd.isna(item) else item for item in array] if array.dtype.hasobject else array
