"""Slicer's segmentations (.seg.nrrd), whose overlapping structures lie in separate layers."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_shapemaps.io.volume_formats.file_formats import open_file
from napari_shapemaps.io.volume_formats.label_values import smaller_on_top
from napari_shapemaps.io.volume_formats.nrrd import read_header
from napari_shapemaps.io.volume_formats.slicer_segments import layered_labels
from napari_shapemaps.label_volume import LabelLegend
from napari_shapemaps.progress import Progress
from napari_shapemaps.volumes import VolumeSequence


def read_segmentation(
    path: Path, layer: str | None, progress: Progress
) -> tuple[VolumeSequence, LabelLegend]:
    """One layer, counted from 1, or else all in one volume with the smaller structures on top.

    A structure keeps its value unless one in an earlier layer has it.
    """
    stated = list(layered_labels(read_header(path)[0]))
    highest = max(value or 1 for _, value, _ in stated)
    legend, regions = {}, {}
    names = [layer] if layer else [str(n + 1) for n in sorted({n for n, _, _ in stated})]
    for done, name in enumerate(names):
        progress(done / len(names), "Reading labels")
        volumes = open_file(path, {"layer": name})
        voxels = volumes.voxels.read(0, range(volumes.voxels.shape[1]))
        own = [(value, label) for number, value, label in stated if str(number + 1) == name]
        if len(names) == 1 and all(value for value, _ in own):
            return replace(volumes, voxels=voxels[None]), {value or 1: each for value, each in own}
        places = np.flatnonzero(voxels)
        found = voxels.ravel()[places]
        for value, label in own:
            number = value or 1
            if number in legend:
                number = highest = highest + 1
            legend[number] = label
            regions[number] = places if value is None else places[found == value]
    merged, overlaps = smaller_on_top(regions, (1, *voxels.shape))
    advice = f"To keep a layer whole, set layer to one of {', '.join(names)}."
    notes = [f"{note} {advice}" for note in overlaps]
    options = {"layer": layer} if layer else {}
    return replace(volumes, voxels=merged, notes=notes, read_options=options), legend
