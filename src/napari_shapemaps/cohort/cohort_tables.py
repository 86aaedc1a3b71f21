"""The outcomes of all cases as tables."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from napari_shapemaps.cohort.cases import Case
from napari_shapemaps.cohort.folder_names import CASES, RINGS, SEGMENTS, VISITS
from napari_shapemaps.cohort.jobs import Outcome, Record, VisitChange, not_compared
from napari_shapemaps.cohort.visit_order import common_order, history
from napari_shapemaps.wording import listed

_QUALITY = ("n_examples", "n_landmarks", "n_outliers", "confidence", "noise_floor")
"""These describe the analysis, not the patient, and are not followed across visits."""
_STATIC = ("n_rings", "diameter", "ovality", "length")
"""What a scan of one phase gives."""
_BETWEEN_SEGMENTS = ("largest_distance_change", "largest_angle_change")
"""A device that moves as one has none of these, and is no less well measured."""
_LARGEST_CHANGES = ("migration_mm", "displacement_mm", "diameter_change_mm")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """The results of a run."""

    cases: Sequence[Case]
    outcomes: Sequence[Outcome]
    comparisons: Mapping[str, Outcome] = field(default_factory=dict)
    """Of each patient in `comparable`."""

    @property
    def failed(self) -> list[str]:
        """The names of the cases that failed."""
        return self.table.query("status == 'failed'")["case"].tolist()

    @property
    def incomplete(self) -> list[str]:
        """The names of the cases that lack measures, or could not be compared with the baseline."""
        return self.table.query("status == 'incomplete'")["case"].tolist()

    @property
    def pairs(self) -> list[tuple[Case, Outcome]]:
        return list(zip(self.cases, self.outcomes, strict=True))

    @cached_property
    def measures(self) -> list[str]:
        """The columns that are compared between cases."""
        return [name for name in self._measured if not name.startswith(_QUALITY)]

    @cached_property
    def histories(self) -> dict[str, list[int]]:
        """The indices of each patient's cases, from the first visit on."""
        patients = defaultdict(list)
        for index, case in enumerate(self.cases):
            if case.columns.get("patient") and case.columns.get("visit"):
                patients[case.columns["patient"]].append(index)
        for indices in patients.values():
            cases = [self.cases[index] for index in indices]
            order = history([case.columns["visit"] for case in cases], [c.days for c in cases])
            indices[:] = [indices[place] for place in order]
        return dict(patients)

    @cached_property
    def comparable(self) -> dict[str, list[int]]:
        """The part of `histories` that shows a device, where the first visit and another do."""
        with_device = {
            patient: [index for index in indices if self._has_device(index)]
            for patient, indices in self.histories.items()
            if self._has_device(indices[0])
        }
        return {patient: indices for patient, indices in with_device.items() if len(indices) > 1}

    @cached_property
    def visit_names(self) -> list[str]:
        """In order. Empty unless the table has patients and visits."""
        visits = [[self.cases[n].columns["visit"] for n in own] for own in self.histories.values()]
        return common_order(visits)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each case."""
        rows = []
        for index, (case, outcome) in enumerate(self.pairs):
            gaps = self._gaps(index)
            rows.append(
                {**self._identity(case), "status": _status(outcome, gaps)}
                | {name: outcome.measures.get(name) for name in self._measured}
                | {"notes": " ".join([*gaps, *outcome.notes]), "folder": case.folder_name}
            )
        types = {name: "Int64" if name.startswith("n_") else float for name in self._measured}
        return pd.DataFrame(rows).astype(types)

    @cached_property
    def segments(self) -> pd.DataFrame:
        """A row for each segment of each case."""
        rows = [self._identity(case) | row for case, each in self.pairs for row in each.segments]
        return pd.DataFrame(rows or {"case": [], "segment": []})

    @cached_property
    def rings(self) -> pd.DataFrame:
        """A row for each ring of each case, with its changes since the patient's first visit.

        `ring` counts within the case. `baseline_ring` is the same for one ring at all visits.
        """
        followed = [index for indices in self.histories.values() for index in indices]
        firsts = {indices[0] for indices in self.histories.values()}
        rows = []
        for index in dict.fromkeys([*followed, *range(len(self.cases))]):
            changes = {row["later_ring"]: row for row in self.changed_rings(index)}
            for ring in self.outcomes[index].rings:
                change = dict(changes.get(number := ring["ring"], {}))
                change.pop("later_ring", None)
                first = change.pop("ring", number if index in firsts else None)
                numbers = {"ring": number, **({"baseline_ring": first} if firsts else {})}
                rows.append(self._identity(self.cases[index]) | numbers | ring | change)
        table = pd.DataFrame(rows or {"case": [], "ring": []})
        return table.astype({"baseline_ring": "Int64"} if "baseline_ring" in table else {})

    @cached_property
    def visits(self) -> pd.DataFrame:
        """A row for each visit of each patient, with the change since the patient's first.

        If the first failed there are no changes, rather than changes since some other visit.
        """
        if not self.histories:
            return pd.DataFrame(columns=["patient", "visit", "case", "first_visit"])
        own = [index for indices in self.histories.values() for index in indices]
        firsts = [indices[0] for indices in self.histories.values() for _ in indices]
        table, first = (self.table.loc[rows].reset_index(drop=True) for rows in (own, firsts))
        visits = table.filter(["patient", "visit", "days", "case"])
        visits = visits.assign(first_visit=first["visit"], status=table["status"])
        for name in self.measures:
            visits[name], visits[f"{name}_since_first"] = table[name], table[name] - first[name]
        changes = [pd.DataFrame(self.changed_rings(index)) for index in own]
        for name in _LARGEST_CHANGES:
            if any(name in rings for rings in changes):
                visits[f"largest_{name}"] = [_largest(rings.get(name, ())) for rings in changes]
        return visits

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What is written, by file name."""
        optional = {VISITS: self.visits, RINGS: self.rings}
        present = {name: table for name, table in optional.items() if len(table)}
        return {CASES: self.table, SEGMENTS: self.segments, **present}

    @cached_property
    def _changes(self) -> dict[int, VisitChange]:
        """For each later visit with a device: how it differs from the baseline."""
        changes: dict[int, VisitChange] = {}
        for indices in self.histories.values():
            if not self._has_device(indices[0]):
                later = filter(self._has_device, indices)
                changes |= dict.fromkeys(later, not_compared("That failed, or shows no device."))
        for patient, outcome in self.comparisons.items():
            later_visits = self.comparable[patient][1:]
            found = outcome.changes or [not_compared(" ".join(outcome.notes))] * len(later_visits)
            changes.update(zip(later_visits, found, strict=True))
        return changes

    def changed_rings(self, index: int) -> list[Record]:
        """How the case at `index` differs from its baseline. See `VisitChange`."""
        return self._changes[index]["rows"] if index in self._changes else []

    def _has_device(self, index: int) -> bool:
        return "n_rings" in self.outcomes[index].measures

    def _gaps(self, index: int) -> list[str]:
        """What a case lacks that it should have, or that other cases of its kind have."""
        case, outcome = self.cases[index], self.outcomes[index]
        if outcome.status == "failed":
            return []
        gaps = list(outcome.gaps)
        expected = self._measured_in[bool(case.ct)]
        if outcome.measures.get("n_examples") == 1:
            expected = [name for name in expected if name.startswith(_STATIC)]
        if self._has_device(index) and outcome.measures.get("n_segments") == 1:
            expected = [name for name in expected if name not in _BETWEEN_SEGMENTS]
        own = _without_units(outcome)
        if lacking := [
            name.removeprefix("n_").replace("_", " ") for name in expected if name not in own
        ]:
            gaps.append(f"It lacks measures that other cases have: {listed(lacking, 6)}.")
        if index in self._changes and (gap := self._changes[index]["gap"]):
            gaps.append(gap)
        return gaps

    @cached_property
    def _measured_in(self) -> dict[bool, list[str]]:
        """What any case without a scan has, and what any with one has."""
        found: dict[bool, dict[str, None]] = {False: {}, True: {}}
        for case, outcome in self.pairs:
            found[bool(case.ct)] |= dict.fromkeys(_without_units(outcome))
        return {kind: list(names) for kind, names in found.items()}

    @cached_property
    def _measured(self) -> list[str]:
        fullest_first = sorted((each.measures for each in self.outcomes), key=len, reverse=True)
        return list(dict.fromkeys(name for measures in fullest_first for name in measures))

    @cached_property
    def _taken(self) -> set[str]:
        rows = (row for each in self.outcomes for row in (*each.segments[:1], *each.rings[:1]))
        changes = (row for index in self._changes for row in self.changed_rings(index)[:1])
        return {"status", "notes", "folder", "baseline_ring"}.union(self._measured, *rows, *changes)

    @cached_property
    def _has_days(self) -> bool:
        return any(case.days is not None for case in self.cases)

    def _identity(self, case: Case) -> Record:
        """The user's columns, renamed where we have one of the same name."""
        given = {f"{k}_given" if k in self._taken else k: v for k, v in case.columns.items()}
        return {"case": case.name, **given, **({"days": case.days} if self._has_days else {})}


def _status(outcome: Outcome, gaps: list[str]) -> str:
    if outcome.status == "failed":
        return "failed"
    if gaps:
        return "incomplete"
    return "static" if outcome.measures.get("n_examples") == 1 else "finished"


def _without_units(outcome: Outcome) -> list[str]:
    units = rf"_({re.escape(outcome.units)}|deg|percent)$"
    return [re.sub(units, "", name) for name in outcome.measures if not name.startswith(_QUALITY)]


def _largest(values: Sequence[float]) -> float:
    """The one that is farthest from 0, with its sign."""
    return max(filter(pd.notna, values), key=abs, default=float("nan"))
