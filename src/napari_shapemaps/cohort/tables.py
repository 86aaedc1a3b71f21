"""The outcomes of all cases as tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from napari_shapemaps.cohort.cases import Case
from napari_shapemaps.cohort.jobs import Outcome, Row
from napari_shapemaps.cohort.visits import visit_order

_QUALITY = ("n_examples", "n_landmarks", "n_outliers", "confidence", "noise_floor")
"""These describe the analysis, not the patient, and are not followed across visits."""


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    cases: Sequence[Case]
    outcomes: Sequence[Outcome]

    @property
    def failed(self) -> list[str]:
        """The names of the cases that failed."""
        return [case.name for case, outcome in self.pairs if outcome.status == "failed"]

    @property
    def pairs(self) -> list[tuple[Case, Outcome]]:
        return list(zip(self.cases, self.outcomes, strict=True))

    @cached_property
    def measures(self) -> list[str]:
        """The columns that are compared between cases."""
        return [name for name in self._measured if not name.startswith(_QUALITY)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each case."""
        rows = [
            {**self._identity(case), "status": "failed" if each.status == "failed" else "finished"}
            | {name: each.measures.get(name) for name in self._measured}
            | {"notes": " ".join(each.notes), "folder": case.folder_name}
            for case, each in self.pairs
        ]
        types = {name: "Int64" if name.startswith("n_") else float for name in self._measured}
        return pd.DataFrame(rows).astype(types)

    @cached_property
    def segments(self) -> pd.DataFrame:
        """A row for each segment of each case."""
        rows = [self._identity(case) | row for case, each in self.pairs for row in each.segments]
        return pd.DataFrame(rows or {"case": [], "segment": []})

    @cached_property
    def visit_names(self) -> list[str]:
        """In order. Empty unless the table has patients and visits."""
        if not {"patient", "visit"} <= self.cases[0].columns.keys():
            return []
        known = self.table[self.table["patient"] != ""]
        return visit_order(known["patient"].tolist(), known["visit"].tolist())

    @cached_property
    def visits(self) -> pd.DataFrame:
        """A row for each visit of each patient, with the change since the patient's first.

        If the first failed there are no changes, rather than changes since some other visit.
        """
        if not self.visit_names:
            return pd.DataFrame(columns=["patient", "visit", "case", "first_visit"])
        table = self.table.query("patient != '' and visit != ''")
        ranks = {
            "patient": pd.factorize(table["patient"])[0],
            "visit": table["visit"].map({name: n for n, name in enumerate(self.visit_names)}),
        }
        table = table.loc[pd.DataFrame(ranks).sort_values(["patient", "visit"]).index]
        first = table.drop_duplicates("patient").set_index("patient").loc[table["patient"]]
        first = first.set_axis(table.index)
        visits = table[["patient", "visit", "case"]].assign(first_visit=first["visit"])
        for name in self.measures:
            visits[name], visits[f"{name}_since_first"] = table[name], table[name] - first[name]
        return visits.reset_index(drop=True)

    @cached_property
    def _measured(self) -> list[str]:
        fullest_first = sorted((each.measures for each in self.outcomes), key=len, reverse=True)
        return list(dict.fromkeys(name for measures in fullest_first for name in measures))

    @cached_property
    def _taken(self) -> set[str]:
        per_segment = {name for each in self.outcomes for row in each.segments for name in row}
        return {"status", "notes", "folder", *self._measured, *per_segment}

    def _identity(self, case: Case) -> Row:
        """The user's columns, renamed where we have one of the same name."""
        given = {f"{k}_given" if k in self._taken else k: v for k, v in case.columns.items()}
        return {"case": case.name, **given}
