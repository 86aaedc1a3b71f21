"""Does shape go with something measured? A permutation test on the scores of a shape model."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from napari_shapemaps.errors import InputError
from napari_shapemaps.numerals import is_number, parse_number
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.shapes.shape_model import ShapeModel

Kind = Literal["auto", "groups", "number"]

MAX_PERMUTATIONS = 1_000_000
_VALUES_AT_ONCE = 2_000_000
_UNKNOWN = {"", "-", "?", ".", "na", "n/a", "nan", "null"}
"""Not all of `numerals.MISSING`, for "None" can be the name of a group."""
_FILE_SUFFIX = re.compile(r"\.(?=[a-z])[a-z0-9]{2,4}$")


@dataclass(frozen=True, eq=False)
class Relation:
    """How much of the shape variation one variable explains, and how often chance does as well."""

    name: str
    values: np.ndarray
    """For each example its number, or the index of its group; NaN where unknown."""
    groups: Sequence[str]
    """Empty for a number."""
    r_squared: float
    """The share of all shape variance explained."""
    f_ratio: float
    """Goodall's F."""
    p_value: float
    mode_r_squared: np.ndarray
    """The share explained of each main mode (those that make up 95% of the variance)."""
    mode_p_values: np.ndarray
    """Corrected for looking at all main modes (Westfall and Young's maximum statistic)."""
    effects: np.ndarray
    """(group, mode) mean scores of the groups, or (1, mode) the scores' change per unit."""
    permutations: int
    seed: int
    notes: Sequence[str] = ()

    @property
    def summary(self) -> str:
        count = int(np.isfinite(self.values).sum())
        mode = int(self.mode_r_squared.argmax())
        return (
            f"{self.name} explains {self.r_squared:.1%} of the shape variance of {count:,} "
            f"examples (F = {self.f_ratio:.3g}, p = {self.p_value:.2g}, {self.permutations:,} "
            f"permutations). It goes most with mode {mode + 1} "
            f"({self.mode_r_squared[mode]:.0%}, corrected p = {self.mode_p_values[mode]:.2g})."
        )

    def table(self) -> pd.DataFrame:
        """The share explained and the p value, of the whole shape and of each main mode."""
        modes = [f"mode_{mode + 1}" for mode in range(len(self.mode_p_values))]
        return pd.DataFrame(
            {
                "variable": self.name,
                "response": ["whole shape", *modes],
                "r_squared": [self.r_squared, *self.mode_r_squared],
                "p_value": [self.p_value, *self.mode_p_values],
            }
        )


def relate_scores(
    model: ShapeModel,
    table: pd.DataFrame | Sequence[Any] | np.ndarray,
    column: str = "value",
    *,
    kind: Kind = "auto",
    key: str | None = None,
    permutations: int = 9999,
    seed: int = 0,
    progress: Progress = silent,
) -> Relation:
    """Test by permutation whether shape goes with a variable.

    Parameters
    ----------
    model
        From `fit_shape_model`.
    table
        A table with a row for each example, or one value for each modelled example.
    column
        The table's variable.
    kind
        Text is taken as groups and numbers as a quantity, unless this says otherwise.
    key
        The column that pairs rows with examples. By default, the one that holds their names.
    permutations, seed
        How many shuffles to compare with, and what decides them.
    progress
        Called with the share done; it may cancel.

    Returns
    -------
    Relation
        The share of shape variance that the variable explains, and its p-values.
    """
    if not 1 <= permutations <= MAX_PERMUTATIONS:
        raise InputError(f"The number of permutations must be from 1 to {MAX_PERMUTATIONS:,}.")
    entries, notes = _entries(table, column, key, model.landmarks.example_names)
    values, groups = _values(entries, column, kind)
    known = np.isfinite(values)
    design = _design(values[known], len(groups), column)
    scores = model.scores[known] - model.scores[known].mean(0)
    main = model.modes_for(0.95)
    totals = np.maximum((scores**2).sum(0), np.finfo(float).tiny)
    explained = ((design.T @ scores) ** 2).sum(0)
    shares = explained[:main] / totals[:main]

    rng = np.random.default_rng(seed)
    as_high = np.ones(1 + main)  # the order observed is one of the permutations
    batch = max(1, _VALUES_AT_ONCE // (design.shape[1] * max(scores.shape)))
    for done in range(0, permutations, batch):
        progress(done / permutations, "Permuting")
        orders = np.tile(np.arange(len(scores)), (min(batch, permutations - done), 1))
        shuffled = design.T[:, rng.permuted(orders, axis=1)]
        chance = ((shuffled @ scores) ** 2).sum(0) * (1 + 1e-9)  # ties count
        as_high[0] += (chance.sum(1) >= explained.sum()).sum()
        as_high[1:] += ((chance[:, :main] / totals[:main]).max(1)[:, None] >= shares).sum(0)
    p_values = as_high / (permutations + 1)

    share = min(float(explained.sum() / totals.sum()), 1.0)
    between, within = design.shape[1], len(scores) - design.shape[1] - 1
    if not known.all():
        notes.append(f"{(~known).sum():,} examples have no {column} and were left out.")
    if model.landmarks.ordering != "specimens":
        notes.append("The test assumes independent examples. Frames of one recording are not.")
    return Relation(
        name=column,
        values=values,
        groups=groups,
        r_squared=share,
        f_ratio=share / between / ((1 - share) / within) if share < 1 else np.inf,
        p_value=float(p_values[0]),
        mode_r_squared=shares,
        mode_p_values=p_values[1:],
        effects=_effects(model.scores[known], values[known], len(groups)),
        permutations=permutations,
        seed=seed,
        notes=tuple(notes),
    )


def _design(values: np.ndarray, groups: int, column: str) -> np.ndarray:
    """An orthonormal basis (example, degree of freedom) of the centred predictors."""
    if len(np.unique(values)) < 2:
        raise InputError(f"{column} has fewer than two different values among these examples.")
    if len(values) <= max(groups, 2):
        raise InputError(
            f"{column} gives each of {len(values)} examples a value of its own, which leaves "
            "nothing to test. Choose another column, or add examples."
        )
    predictors = values[:, None] == np.arange(1, groups) if groups else values[:, None]
    return np.linalg.qr(predictors - predictors.mean(0)).Q


def _effects(scores: np.ndarray, values: np.ndarray, groups: int) -> np.ndarray:
    if groups:
        return np.array([scores[values == group].mean(0) for group in range(groups)])
    centred = values - values.mean()
    return (centred @ scores / (centred @ centred))[None]


def _text(entry: Any) -> str:
    if pd.isna(entry):
        return ""
    return str(int(entry) if isinstance(entry, float) and entry.is_integer() else entry).strip()


def _values(entries: list[Any], column: str, kind: Kind) -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers, or group indices with the groups' names."""
    if kind not in ("auto", "groups", "number"):
        raise InputError(f"The kind must be 'auto', 'groups' or 'number', not {kind!r}.")
    texts = pd.Series(map(_text, entries), dtype=object)
    folded = texts.str.casefold()
    texts = texts.mask(folded.isin(_UNKNOWN))
    numbers = np.array([parse_number(t) if is_number(t) else np.nan for t in texts.fillna("")])
    words = texts[texts.notna() & ~np.isfinite(numbers)]
    if kind == "number" or (kind == "auto" and len(words) < texts.count() / 2):
        if len(words):
            raise InputError(
                f"{column} holds {words.iloc[0]!r}, which is not a number. "
                "Correct or empty that cell, or treat the column as groups."
            )
        return numbers, ()
    codes, names = pd.factorize(folded.where(texts.notna()), sort=True)
    spellings = tuple(texts[codes == code].iloc[0] for code in range(len(names)))
    return np.where(codes < 0, np.nan, codes), spellings


def _entries(
    table: Any, column: str, key: str | None, names: Sequence[str]
) -> tuple[list[Any], list[str]]:
    """The column's entry for each example, and a note on how rows were paired with examples."""
    if not isinstance(table, pd.DataFrame):
        if len(table) != len(names):
            raise InputError(f"There are {len(table)} values for {len(names)} examples.")
        return list(table), []
    entries = list(table[_column(table, column)])
    wanted = _identities(names)
    key = _key_column(table, wanted) if key is None else _column(table, key)
    if key is None:
        if len(table) != len(names):
            raise InputError(
                f"The table has {len(table)} rows for {len(names)} examples, and no column of "
                f"their names. Add one, with names such as {names[0]!r}."
            )
        has_names = any(
            pd.api.types.is_string_dtype(own) and own.is_unique for _, own in table.items()
        )
        if has_names and not all(name.isdecimal() for name in wanted):
            raise InputError(
                f"The table's rows have names, but none is an example's, such as {names[0]!r}. "
                "Correct them, or remove their column if the rows are in the examples' order."
            )
        return entries, ["No column holds the examples' names, so rows were taken in order."]
    found: dict[str, Any] = {}
    for identity, entry in zip(_identities(table[key]), entries, strict=True):
        if identity and _text(found.setdefault(identity, entry)) != _text(entry):
            raise InputError(f"Two rows with {key} {identity!r} differ in {column}. Keep one.")
    return [found.get(identity) for identity in wanted], [f"Rows were matched by {key}."]


def _column(table: pd.DataFrame, name: str) -> str:
    alike = [c for c in table.columns if str(c).strip().casefold() == str(name).strip().casefold()]
    if not alike:
        raise InputError(
            f"The table has no column {name!r}. It has: {', '.join(map(str, table.columns))}."
        )
    return name if name in alike else alike[0]


def _identities(entries: Any) -> list[str]:
    """Names as people mean them: whatever the case, file suffix or leading zeros.

    macOS stores the accents of a file's name as letters of their own, and a table does not.
    """
    texts = (unicodedata.normalize("NFC", _text(entry)).casefold() for entry in entries)
    plain = [_FILE_SUFFIX.sub("", text) for text in texts]
    return [str(int(name)) if name.isdecimal() else name for name in plain]


def _key_column(table: pd.DataFrame, wanted: list[str]) -> str | None:
    """The column that names most examples. Numbers must name nearly all, as ages name some."""
    names = set(wanted)
    matches = {column: len(names & set(_identities(table[column]))) for column in table.columns}
    best = max(matches, key=lambda column: matches[column])
    numbered = all(name.isdecimal() for name in names)
    needed = 0.8 * min(len(names), len(table)) if numbered else 1
    return best if matches[best] >= needed else None
