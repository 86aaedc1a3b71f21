"""The figures that a follow-up study reports. A further one is a further entry in `ENDPOINTS`.

Every change is the comparison's own, of one part that both visits show.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from napari_shapemaps import visits
from napari_shapemaps.intervals import TO_95, error_column
from napari_shapemaps.study.contents import StudyContents
from napari_shapemaps.study.findings import Endpoint, Finding
from napari_shapemaps.study.vessel_endpoints import VESSEL_ENDPOINTS
from napari_shapemaps.study.visit_pair import VisitPair, grid_of, left_out, limbs_of
from napari_shapemaps.visits import JOINT, MIGRATION_THRESHOLDS


def _finding(part: str, row: pd.Series, value: str, change: str, note: str = "") -> Finding:
    names = value, error_column(value), change, error_column(change)
    return Finding(part, row["name"], *row.reindex([*names]).astype(float))._replace(note=note)


def _top(pair: VisitPair, value: str, change: str) -> Iterator[Finding]:
    row, note = pair.top
    yield (
        Finding("", partial=True, note=note)
        if row is None
        else _finding("", row, value, change, note)
    )


def _distal_ends(pair: VisitPair) -> Iterator[Finding]:
    course = limbs_of(pair.device)
    if not (course or pair.new_limbs):
        course = [branch for branch in pair.device.branches if branch.role == "body"][-1:]
    for branch in course:
        if not any(other.parent == branch.name for other in course):
            row, note = pair.end(branch, 1)
            missing = Finding(branch.name, partial=True, note=note)
            yield missing if row is None else _finding(branch.name, row, "", "migration_mm", note)
    yield from _new_limbs(pair)


def _new_limbs(pair: VisitPair) -> Iterator[Finding]:
    for name in pair.new_limbs:
        yield Finding(name, partial=True, note=f"The {name} was not found in the first scan.")


def _narrowest_in_limbs(pair: VisitPair) -> Iterator[Finding]:
    value, change = "smallest_diameter_mm", "smallest_diameter_change_mm"
    for limb in limbs_of(pair.device):
        rows, note = pair.parts[pair.parts["branch"] == limb.name], left_out(pair.lacking(limb))
        finding = Finding(limb.name)
        if rows[value].notna().any():
            finding = _finding(limb.name, rows.loc[rows[value].idxmin()], value, change)
        yield finding._replace(partial=bool(note), note=note)
    yield from _new_limbs(pair)


def _overlaps(pair: VisitPair) -> Iterator[Finding]:
    def by_part(table: pd.DataFrame) -> dict[str, pd.Series]:
        return {_joint_name(*row[JOINT]): row for _, row in table.assign(name="").iterrows()}

    joints = visits.device_overlaps(pair.device, pair.first.need_device_measures())
    # A limb that only starts where the body's wire ends is sewn to it, and cannot come out.
    joints = by_part(joints[joints["overlap_mm"] > joints["overlap_error_mm"]])
    if pair.change is None:
        yield from (_finding(part, row, "overlap_mm", "") for part, row in joints.items())
        return
    followed = by_part(pair.change.overlaps)
    added = {part: row for part, row in followed.items() if pd.isna(row["overlap_mm"])}
    for part in joints | added:
        if part in followed:
            note = "It was added after the first visit." * (part in added)
            yield _finding(part, followed[part], "later_overlap_mm", "overlap_change_mm", note)
        else:
            note = f"A ring that ends the overlap of the {part} was not followed."
            yield Finding(part, partial=True, note=note)


def _joint_name(branch: str, outer_branch: str, outer: int, inner: int) -> str:
    if branch != outer_branch:
        return f"{branch} in {outer_branch}"
    return f"{branch}, part {inner} in part {outer}"


def _largest(pair: VisitPair, change: str) -> Iterator[Finding]:
    if change in pair.parts and (sizes := pair.parts[change].abs()).notna().any():
        finding = _finding("", pair.parts.loc[sizes.idxmax()], "", change, pair.unfollowed)
        yield finding._replace(partial=bool(pair.unfollowed))


def _new_fracture(pair: VisitPair) -> Iterator[Finding]:
    if pair.change is None or pair.change.gaps.columns.empty:
        return
    gaps, measures = pair.change.gaps, pair.later.need_device_measures()
    new, hidden = (gaps[gaps["status"] == status] for status in ("new", "hidden before"))
    doubts = [f"The first scan could not have shown this: {name}." for name in hidden["name"]]
    if not measures.is_mostly_judged:
        doubts.append("The later scan could not have shown a fracture in most of the wire.")
    if len(new):
        finding = _finding("", new.loc[new["width_mm"].idxmax()], "", "width_mm")
    elif doubts:  # so the patient is not counted among those who have none
        finding = Finding("")
    else:
        finding = Finding("", change=0.0, change_error=measures.visible_gap)
    yield finding._replace(partial=bool(doubts), note=" ".join(doubts))


def _placing(study: StudyContents) -> float:
    """The standard deviation of a point that is placed by eye, along each axis."""
    return visits.PLACING_ERROR * abs(np.linalg.det(grid_of(study)[0])) ** (1 / 3)


def _landmarks(pair: VisitPair) -> Iterator[Finding]:
    if pair.change is None:
        return
    first, later = (
        {" ".join(name.casefold().split()): at for name, at in study.named_landmarks.items()}
        for study in (pair.first, pair.later)
    )
    registration, placing = (
        pair.change.registration,
        np.hypot(_placing(pair.first), _placing(pair.later)),
    )
    references = [name.casefold() for name in registration.references["name"]]
    for name in first | later:
        if name not in first or name not in later:
            note = f"It is not marked at the {'later' if name in first else 'first'} visit."
            yield Finding(name, partial=True, note=note)
            continue
        (moved,), (spread,) = visits.displacements(
            registration, first[name][None], later[name][None], placing
        )
        is_reference = registration.method == "landmarks" and name in references
        note = "The visits are registered on it." * is_reference
        yield Finding(name, change=moved, change_error=TO_95 * spread, note=note)


def _callipers(pair: VisitPair) -> Iterator[Finding]:
    first, later = pair.first.callipers, pair.later.callipers
    errors = [TO_95 * np.sqrt(2) * _placing(study) for study in (pair.first, pair.later)]
    partners = {index: index for index in range(len(first))}
    if pair.change is not None:
        ends = (np.reshape([(c.start, c.stop) for c in own], (-1, 2, 3)) for own in (first, later))
        partners = visits.pair_callipers(pair.change.registration, *ends)
    for index, calliper in enumerate(first):
        part = f"calliper {index + 1}"
        if index not in partners:
            yield Finding(
                part, calliper.view, partial=True, note="None is drawn there at this visit."
            )
            continue
        again = later[partners[index]]
        finding = Finding(part, again.view, again.length, errors[1])
        growth = {"change": again.length - calliper.length, "change_error": np.hypot(*errors)}
        yield finding if pair.change is None else finding._replace(**growth)
    for index, calliper in enumerate(later):
        if index not in partners.values():
            note = "None is drawn there at the first visit."
            yield Finding(
                f"later calliper {index + 1}", calliper.view, calliper.length, errors[1], note=note
            )


_OF_THE_DEVICE = {
    "top_migration": Endpoint(
        "Migration of the top ring",
        "How far the proximal end moved along the centreline against the spine, positive away "
        "from the heart.",
        partial(_top, value="", change="migration_mm"),
        thresholds=MIGRATION_THRESHOLDS,
    ),
    "distal_migration": Endpoint(
        "Migration of a distal end",
        "The same for the end of each limb, or of a device without limbs, so that an end which "
        "draws back is negative. The end that moved most stands for the patient.",
        _distal_ends,
        thresholds=MIGRATION_THRESHOLDS,
    ),
    "neck_diameter": Endpoint(
        "Neck diameter",
        "The diameter of the top ring through the wire's axis, as the mean over directions.",
        partial(_top, value="diameter_mm", change="diameter_change_mm"),
        has_value=True,
    ),
    "smallest_limb_diameter": Endpoint(
        "Smallest limb diameter",
        "The short axis of a limb where it is narrowest at that visit. Its change is that of the "
        "same ring or place. The narrower limb stands for the patient.",
        _narrowest_in_limbs,
        has_value=True,
        worst="lowest value",
    ),
    "overlap": Endpoint(
        "Overlap",
        "How far one component reaches into another, from tip to tip of their rings. The shortest "
        "stands for the patient.",
        _overlaps,
        has_value=True,
        worst="lowest value",
    ),
    "new_fracture": Endpoint(
        "New possible fracture",
        "The width of the widest gap in the wire that the baseline could have shown and did not. "
        "With none it is 0, give or take the narrowest gap that would have shown.",
        _new_fracture,
        is_event=True,
    ),
    "largest_migration": Endpoint(
        "Largest migration",
        "Of any ring, or of any place on a stretch without rings.",
        partial(_largest, change="migration_mm"),
        thresholds=MIGRATION_THRESHOLDS,
        is_main=False,
    ),
    "largest_displacement": Endpoint(
        "Largest displacement",
        "Of any ring or place, in any direction.",
        partial(_largest, change="displacement_mm"),
        is_main=False,
    ),
    "largest_diameter_change": Endpoint(
        "Largest change of diameter",
        "Of any ring or place.",
        partial(_largest, change="diameter_change_mm"),
        is_main=False,
    ),
    "landmark_displacement": Endpoint(
        "Displacement of a landmark",
        "How far a landmark moved that has the same name at both visits.",
        _landmarks,
        worst="",
        is_main=False,
    ),
    "calliper": Endpoint(
        "Calliper",
        "Its length, and the change from the baseline's calliper in the same place and direction.",
        _callipers,
        has_value=True,
        worst="",
        is_main=False,
        is_pooled=False,
    ),
}
ENDPOINTS = dict(
    sorted((VESSEL_ENDPOINTS | _OF_THE_DEVICE).items(), key=lambda item: not item[1].is_main)
)
"""By the name that tables give each, the main ones first."""


def endpoint_table(pair: VisitPair) -> pd.DataFrame:
    """A row for each endpoint of each part. See `visits_table`."""
    rows = []
    for name, endpoint in ENDPOINTS.items():
        findings = [*endpoint.read(pair)] if endpoint.has_value or pair.change else []
        unit = endpoint.unit.replace("mm", pair.first.length_units)
        worst = _worst(findings, endpoint)
        for finding in findings:
            stands = finding is worst or not endpoint.worst
            if finding is worst:  # it is the worst only of the parts that are known
                doubts = [each.note for each in findings if each.partial and each is not finding]
                note = " ".join(filter(None, dict.fromkeys([finding.note, *doubts])))
                finding = finding._replace(partial=finding.partial or bool(doubts), note=note)
            reached = max((t for t in endpoint.thresholds if abs(finding.change) >= t), default=0)
            exceeds = bool(abs(finding.change) > (0 if endpoint.is_event else finding.change_error))
            rows.append((name, *finding, unit, exceeds, reached, stands))
    columns = ["endpoint", *Finding._fields, "unit", "exceeds_error", "threshold", "for_patient"]
    table = pd.DataFrame(rows, columns=columns)
    return table[[*table.columns.drop("note"), "note"]]


def _worst(findings: list[Finding], endpoint: Endpoint) -> Finding | None:
    def badness(finding: Finding) -> float:
        size = -finding.value if endpoint.worst == "lowest value" else abs(finding.change)
        return -np.inf if np.isnan(size) else size

    return max(findings, key=badness, default=None) if endpoint.worst else None
