"""`shapemaps device`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_shapemaps.cli.options import (
    OUTPUT,
    SCAN,
    Answers,
    Bone,
    Count,
    CropBox,
    Folder,
    Mask,
    MaskAnswers,
    NoMovie,
    Overwrite,
    PhaseOrder,
    SegmentCount,
    Volumes,
    export_options,
    option,
    paths_argument,
    with_given_settings,
)
from napari_shapemaps.errors import InputError
from napari_shapemaps.progress import Progress, part

if TYPE_CHECKING:
    from napari_shapemaps.study import Study


def device(
    context: typer.Context,
    paths: Annotated[
        list[Path], paths_argument("A CT of one phase or many, or a .shapemap study.")
    ],
    *,
    out: Folder,
    n_segments: SegmentCount = None,
    answers: Answers = None,
    no_segments: Annotated[
        bool, option(OUTPUT, "Measure the device only, which is quicker.", "--no-segments")
    ] = False,
    volumes: Volumes = "nifti",
    no_movie: NoMovie = False,
    overwrite: Overwrite = False,
    crop: CropBox = None,
    phase_order: PhaseOrder = None,
    count: Count = None,
    bone: Bone = None,
    mask: Mask = None,
    mask_answers: MaskAnswers = None,
    outline: Annotated[
        Path | None,
        option(SCAN, "Your own labels of the vessel, in place of the proposed ones.", exists=True),
    ] = None,
) -> None:
    """Find the stent or stent-graft in a CT, and measure it and the vessel around it.

    With several phases, it also finds which rings move together, as `segment` does.
    """
    from napari_shapemaps.cli.analysis import analyse_and_export
    from napari_shapemaps.cli.files import framed, open_any, open_mask
    from napari_shapemaps.io import read_labels
    from napari_shapemaps.report import check_writable, export_paths
    from napari_shapemaps.study import vessel_editing

    study = framed(open_any(paths, answers), crop, phase_order)
    if study.scan is None and study.device_measures is None:
        raise InputError(f"{paths[0].name} brings no scan, so there is no device to find.")
    if mask is not None and study.device is not None:
        raise InputError("--mask applies only to a scan whose device is still to be found.")
    study = with_given_settings(study, context)
    if outline is not None:
        study = study.with_label_volume(read_labels(outline))
        study = vessel_editing.use_own_outline(study, len(study.label_volumes) - 1)
    contents = export_options(volumes, no_movie=no_movie)
    check_writable(export_paths(study, out, **contents), overwrite=overwrite)
    inside = open_mask(study.volumes, mask, mask_answers) if study.volumes else None

    def analyse(study: "Study", progress: Progress) -> "Study":
        study = study.with_device_found(part(progress, 0, 0.2), inside)
        can_segment = not no_segments and (study.scan or study.has_landmarks)
        return (study.analysed if can_segment else study.measured)(part(progress, 0.2, 1))

    analyse_and_export(study, out, analyse, overwrite=overwrite, **contents)
