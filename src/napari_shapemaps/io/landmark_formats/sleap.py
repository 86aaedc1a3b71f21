"""SLEAP's animal poses: its analysis CSV and HDF5 files, and its projects (.slp)."""

import json
import math
from typing import Any

import numpy as np
import pandas as pd

from napari_shapemaps.io.landmark_formats import table_rows, wide_table
from napari_shapemaps.io.landmark_formats.columns import column_key
from napari_shapemaps.io.landmark_formats.individuals import names_of, side_by_side
from napari_shapemaps.io.landmark_formats.source import Content, Source, unique_names
from napari_shapemaps.io.landmark_formats.wide_header import landmark_columns
from napari_shapemaps.io.table_layout import Row, find_layouts

_AXES = ("frame", "track", "node", "xy")
_BY_HAND = 0
"""The type of an instance that was placed by a person, and not predicted."""


def recognises_csv(source: Source) -> bool:
    return "idx" in source.head.casefold() and bool(find_layouts(source.path, _is_header))


def recognises_hdf5(source: Source) -> bool:
    if source.head[1:4] != "HDF":
        return False
    with _opened(source) as file:
        return {"tracks", "node_names"} <= set(file) or {"instances", "tracks_json"} <= set(file)


def read_csv(source: Source) -> Content:
    layout = source.layout(
        _is_header, "has no columns track, frame_idx, and such as nose.x and nose.y."
    )
    return _finished(source, wide_table.gather(source, layout, landmark_columns(source, layout)))


def read_hdf5(source: Source) -> Content:
    if not recognises_hdf5(source):
        raise source.error("is not from SLEAP. For DeepLabCut, open the CSV file of the same name.")
    with _opened(source) as file:
        content = _analysis(source, file) if "tracks" in file else _project(source, file)
    return _finished(source, content)


def _is_header(row: Row) -> bool:
    """Beside the frame and the track, there is a pair of columns for each node."""
    if not any(cell.casefold().replace(" ", "_") == "frame_idx" for cell in row):
        return False
    keys = list(map(column_key, row))
    return "track" in keys and "x" not in keys and any(key.endswith("x") for key in keys)


def _finished(source: Source, content: Content) -> Content:
    content["units"] = "px"
    if "confidence" in content:  # a score is the peak of a map, and can pass 1
        content["confidence"] = content["confidence"].clip(0, 1)
    frames = [int(name) for name in content.get("example_names", []) if name.isdecimal()]
    if frames and (absent := frames[-1] - frames[0] + 1 - len(frames)) > 0:
        source.notes.append(f"Frames without an animal are not in the file: {absent:,}.")
    source.drop_unlikely(content)
    return content


def _opened(source: Source) -> Any:
    import h5py

    return h5py.File(source.path, "r")


def _loaded(source: Source, dataset: Any, per_position: int = 1) -> np.ndarray:
    """Its size is checked first, since a small file can declare any."""
    source.check_size(math.prod(dataset.shape) // per_position)
    return dataset[()]


def _texts(source: Source, dataset: Any) -> list[str]:
    return [text.decode() for text in _loaded(source, dataset).tolist()]


def _analysis(source: Source, file: Any) -> Content:
    """Arrays over all frames. SLEAP stores them in MATLAB's order, unless it says otherwise."""
    stored = ["track", "xy", "node", "frame"]
    if "dims" in file["tracks"].attrs:
        stored = json.loads(file["tracks"].attrs["dims"])
    elif not file.attrs.get("transpose", True):
        stored.reverse()
    coords = _loaded(source, file["tracks"], 2).transpose([stored.index(axis) for axis in _AXES])
    tracks = _texts(source, file["track_names"]) if "track_names" in file else []
    tracks = unique_names([*tracks, *[""] * coords.shape[1]][: coords.shape[1]])
    content = Content(
        coords=coords.reshape(len(coords), -1, coords.shape[3]).astype(float),
        names=names_of(tracks, _texts(source, file["node_names"])),
        example_names=list(map(str, range(len(coords)))),
    )
    if "point_scores" in file:
        stored.remove("xy")
        scores = _loaded(source, file["point_scores"])
        scores = scores.transpose([stored.index(axis) for axis in _AXES[:3]])
        content["confidence"] = scores.reshape(len(coords), -1)
    return content


def _project(source: Source, file: Any) -> Content:
    """Tables of frames, of the instances in them, and of their points."""
    metadata = json.loads(file["metadata"].attrs["json"])
    if len(metadata["skeletons"]) != 1:
        raise source.error("should have one skeleton. Export an analysis file from SLEAP.")
    skeleton = metadata["skeletons"][0]
    nodes = [
        metadata["nodes"][n["id"]]["name"] for n in skeleton.get("nx_graph", skeleton)["nodes"]
    ]
    instances = _instances(source, file)
    source.check_size(len(instances) * len(nodes))
    places = instances["point_id_start"].to_numpy(int)[:, None] + np.arange(len(nodes))
    coords, scores = np.empty((*places.shape, 2)), np.ones(places.shape)
    by_hand = (instances["instance_type"] == _BY_HAND).to_numpy()
    for name, chosen in ("points", by_hand), ("pred_points", ~by_hand):
        points = _loaded(source, file[name])[places[chosen]]
        positions = np.stack([points["x"], points["y"]], axis=-1)
        coords[chosen] = np.where(points["visible"][..., None], positions, np.nan)
        scores[chosen] = points["score"] if name == "pred_points" else 1
    if file["metadata"].attrs["format_id"] < 1.1:  # then pixels had their corner at whole numbers
        coords -= 0.5
    tracks = unique_names(json.loads(text)[1] for text in _texts(source, file["tracks_json"]))
    owners, used = pd.factorize(instances["track"].where(instances["track"] >= 0), sort=True)
    return side_by_side(
        source,
        Content(coords=coords, names=nodes, confidence=scores),
        instances.index,
        table_rows.examples_of(source, instances["frame_idx"].astype(int)),
        (owners, [tracks[int(track)] for track in used]),
    )


def _instances(source: Source, file: Any) -> pd.DataFrame:
    """Those of one video. A person's instance takes the place of its track's prediction."""
    frames, instances = (
        pd.DataFrame(_loaded(source, file[key])) for key in ("frames", "instances")
    )
    table = instances.merge(frames[["frame_id", "video", "frame_idx"]], on="frame_id")
    if table.empty:
        raise source.error("holds no landmarks.")
    counts = table["video"].value_counts().sort_index()
    choices = {str(video + 1): f"{count:,} poses" for video, count in counts.items()}
    table = table[table["video"] == int(source.pick("video", "Which video?", choices)) - 1]
    first_type = table.groupby(["frame_idx", "track"])["instance_type"].transform("min")
    return table[table["instance_type"] == first_type]
