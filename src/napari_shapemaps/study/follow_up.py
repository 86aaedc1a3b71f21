"""Comparing a baseline with later visits."""

from typing import Any, Literal

import pandas as pd

from napari_shapemaps import visits
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.study.requiring import required
from napari_shapemaps.study.study import Study
from napari_shapemaps.volumes import VolumeSequence

ChangeTable = Literal["rings", "unmatched", "profile", "branches", "overlaps", "coupling"]


def compare_visits(
    first: Study | VolumeSequence,
    later: Study | VolumeSequence,
    *,
    progress: Progress = silent,
    **corrections: Any,
) -> "visits.Change":
    """Measure how a device has moved and changed between two visits.

    Parameters
    ----------
    first, later
        Scans of one patient, of one phase or many, or their studies. A study's corrected device
        is used as it is.
    progress
        Told the share that is done. It may cancel.
    **corrections
        To the registration and to the matching of rings, as `visits.measure_change` takes them.
        For instance, `reference` names landmarks of both studies to register on instead of bone.

    Returns
    -------
    Change
        Its `rings` has each ring's migration and change of diameter, with 95% intervals.

    Raises
    ------
    NotComparable
        If the scans show different patients or devices, or too little bone in common.
    """
    baseline = first if isinstance(first, Study) else Study.of(volumes=first)
    study = baseline.with_visits(()).with_visit(later, **corrections).compared(progress)
    return required(study.visits[0].change, "comparison")


def visits_table(study: Study, table: ChangeTable = "rings") -> pd.DataFrame:
    """One table of the changes, for all later visits that have been compared.

    Parameters
    ----------
    study
        The baseline, which is visit 1.
    table
        Which of `Change`'s tables.

    Returns
    -------
    pandas.DataFrame
        Its rows from every visit, after the columns `visit` and `days` since the baseline.
    """
    tables = [
        getattr(visit.change, table).assign(visit=number, days=visit.days).astype({"days": float})
        for number, visit in enumerate(study.visits, 2)
        if visit.change is not None
    ]
    if not tables:
        return pd.DataFrame(columns=["visit", "days", "ring", "name"])
    joined = pd.concat([each for each in tables if len(each)] or tables[:1], ignore_index=True)
    if "name" in joined:  # rings may have been renamed since
        joined["name"] = joined["ring"].map(study.ring_names).fillna(joined["name"])
    return joined[["visit", "days", *joined.columns[:-2]]]
