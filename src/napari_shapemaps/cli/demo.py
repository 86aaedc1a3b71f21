"""`shapemaps demo`"""

from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from napari_shapemaps.cli import console
from napari_shapemaps.cli.options import OUTPUT, Overwrite, option
from napari_shapemaps.cli.view import why_no_window
from napari_shapemaps.progress import part
from napari_shapemaps.report import check_writable

if TYPE_CHECKING:
    import numpy as np

    from napari_shapemaps.landmarks import LandmarkSequence
    from napari_shapemaps.samples import Phantom
    from napari_shapemaps.study import Study

FOLDER = "shapemaps-demo"
NEAR_WIRE = 3.0
"""Millimetres. A landmark farther from every wire of the phantom is on its spine."""


def demo(
    *,
    out: Annotated[
        Path | None, option(OUTPUT, "Write the results here, with no window.", "--out", "-o")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Analyse a synthetic gated CT of a stent-graft, from its voxels to its rings.

    Opens a window. With --out or without a display, it writes files instead.
    """
    from napari_shapemaps.samples import BONE_LANDMARKS, stent_phantom
    from napari_shapemaps.study import Study

    with console.progress_bar("Making the phantom") as progress:
        phantom = stent_phantom(progress=progress)
    study = replace(Study.of(volumes=phantom.volumes, bone=BONE_LANDMARKS), synthetic=True)
    console.say(f"Made a synthetic gated CT of a stent-graft: {phantom.volumes.summary}")
    if out is None and not why_no_window():
        from napari_shapemaps.plugin.launch import show

        show(study, run=True)
        return
    if out is None:
        console.notes([f"{why_no_window()}, so the results go to a folder."])
        out = Path(FOLDER) if overwrite else _unused_folder()
    _write_results(study, phantom, out, overwrite=overwrite)


def _write_results(study: "Study", phantom: "Phantom", folder: Path, *, overwrite: bool) -> None:
    from napari_shapemaps.cli.results import analyse_and_export
    from napari_shapemaps.io import write_volumes
    from napari_shapemaps.report import export_paths
    from napari_shapemaps.study import detected

    scan = folder / "synthetic-ct.nii.gz"
    study = study.with_volumes(replace(phantom.volumes, paths=[scan]))
    check_writable(
        [*export_paths(study, folder), folder / "confusion.csv", scan], overwrite=overwrite
    )
    with console.progress_bar("Detecting and tracking") as progress:
        landmarks = detected(study, part(progress, 0, 0.8)).need_landmarks()
        write_volumes(phantom.volumes, scan, progress=part(progress, 0.8, 1))
    console.say(f"Tracked {landmarks.summary}")
    console.wrote([scan])
    # The truth serves only as reference labels, for the report to compare the result with.
    study = study.with_landmarks(replace(landmarks, labels=_true_labels(phantom, landmarks)))
    analyse_and_export(study, folder, relative_to=None, overwrite=overwrite)


def _true_labels(phantom: "Phantom", landmarks: "LandmarkSequence") -> "np.ndarray":
    import numpy as np
    from scipy.spatial import KDTree

    distances, nearest = KDTree(phantom.wire.coords[0]).query(landmarks.coords[0])
    rings = np.asarray(phantom.wire.labels)
    return np.where(distances < NEAR_WIRE, rings[nearest], rings.max() + 1)


def _unused_folder() -> Path:
    folders = (Path(FOLDER if number == 1 else f"{FOLDER}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
