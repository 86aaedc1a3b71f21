"""Measure imputation on examples that neither the shape map nor the models have seen."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.imputation.filling import METHODS, observed, predict_gaps
from napari_shapemaps.maps import ShapeMap, compute_shape_map
from napari_shapemaps.progress import Progress, part, silent

if TYPE_CHECKING:
    import pandas as pd

FOLDS = 4
MAX_TESTED = 32
"""Examples in each fold. More would cost time and not change the mean."""
MAX_TARGETS = 150
"""Landmarks that are hidden in each fold, drawn at random where there are more."""


@dataclass(frozen=True, eq=False)
class ImputationComparison:
    """How far each method missed landmarks that were hidden one at a time."""

    methods: tuple[str, ...]
    errors: np.ndarray
    """(method, hidden position), the same positions for each method."""
    expected: np.ndarray
    """(method, hidden position): the uncertainty that the method gave."""
    units: str
    seed: int

    @property
    def summary(self) -> str:
        means = ", ".join(
            f"{name.lower()} {error:.3g}"
            for name, error in zip(self.methods, self.errors.mean(1), strict=True)
        )
        unit = f" in {self.units}" if self.units else ""
        return f"Mean error{unit} of {self.errors.shape[1]:,} hidden positions: {means}"

    def table(self) -> "pd.DataFrame":
        """A row for each method."""
        import pandas as pd

        return pd.DataFrame(
            {
                "method": self.methods,
                "mean_error": self.errors.mean(1),
                "median_error": np.median(self.errors, axis=1),
                "95th_percentile": np.quantile(self.errors, 0.95, axis=1),
                "mean_uncertainty": self.expected.mean(1),
            }
        )


def compare_imputation(
    shape_map: ShapeMap, seed: int = 0, *, progress: Progress = silent
) -> ImputationComparison:
    """Run the paper's leave-one-out test of the map's neighbours against both baselines.

    Parameters
    ----------
    shape_map
        The map of at least 4 examples. It is learned anew without each fold of them.
    seed
        Of the choice of landmarks to hide.
    progress
        Told the share that is done. It may cancel.

    Returns
    -------
    ImputationComparison
        How far each method missed, and how far it expected to.
    """
    rng = np.random.default_rng(seed)
    results = []
    for learned, coords, report in held_out_folds(shape_map, progress):
        wanted = some_positions(coords, rng, MAX_TARGETS)
        fold = []
        for index, method in enumerate(METHODS):
            step = part(report, index / len(METHODS), (index + 1) / len(METHODS))
            positions, expected = predict_gaps(coords, learned, wanted, method, progress=step)
            fold.append([np.linalg.norm(positions - coords, axis=-1)[wanted], expected[wanted]])
        results.append(fold)
    errors, expected = np.concatenate(results, axis=-1).swapaxes(0, 1)
    by_all = np.isfinite(errors).all(0)
    if not by_all.any():
        raise InputError("No landmark is seen in enough examples to be hidden and then predicted.")
    names, units = tuple(METHODS.values()), shape_map.landmarks.units
    return ImputationComparison(names, errors[:, by_all], expected[:, by_all], units, seed)


def held_out_folds(
    shape_map: ShapeMap, progress: Progress
) -> Iterator[tuple[ShapeMap, np.ndarray, Progress]]:
    """For each fold: the map learned anew without it, its examples, and its share of progress.

    A fold is a run of examples, because the frame next to a hidden one would give it away.
    """
    landmarks = observed(shape_map.landmarks)
    if landmarks.n_examples < FOLDS:
        raise InputError(
            f"A held-out test needs at least {FOLDS} examples; there are {landmarks.n_examples}."
        )
    everything = np.arange(landmarks.n_examples)
    for index, rows in enumerate(np.array_split(everything, FOLDS)):
        report = part(progress, index / FOLDS, (index + 1) / FOLDS)
        learned = compute_shape_map(
            landmarks.select(examples=np.setdiff1d(everything, rows)),
            progress=part(report, 0, 0.3),
            **asdict(shape_map.settings),
        )
        tested = rows[:: -(-len(rows) // MAX_TESTED)]
        yield learned, landmarks.coords[tested], part(report, 0.3, 1)


def some_positions(coords: np.ndarray, rng: np.random.Generator, count: int) -> np.ndarray:
    """(example, landmark): the known positions of at most `count` landmarks, drawn at random."""
    return np.isfinite(coords[..., 0]) & (rng.permutation(coords.shape[1]) < count)
