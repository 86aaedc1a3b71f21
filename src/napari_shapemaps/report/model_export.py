"""Folders of tables and pictures for the statistical models."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from napari_shapemaps.io import write_landmarks, write_table
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.report.charts import model_charts as figures
from napari_shapemaps.report.charts.paper import save_figure
from napari_shapemaps.report.destinations import check_writable
from napari_shapemaps.shapes import AppearanceFit, AppearanceModel, Components
from napari_shapemaps.study import Study, models, required

Files = dict[str, pd.DataFrame | LandmarkSequence | Figure | Study]
"""What to write, by file name."""

MODES_DRAWN = 3
EXAMPLES_DRAWN = 6


def shape_model_files(study: Study) -> Files:
    """The scores, the variances, the mean shape, any relation, and charts of them."""
    model, relation = models.shape_model(study), study.models.relation
    figure, axes = _grid(2, 4)
    figures.draw_scatter(axes[0, 0], model, aligned=False)
    figures.draw_scatter(axes[0, 1], model, aligned=True)
    figures.draw_scree(axes[0, 2], model.components)
    figures.draw_scores(axes[0, 3], model, relation)
    for mode, ax in enumerate(axes[1]):
        ax.set_axis_off()
        if mode < len(model.variances):
            figures.draw_mode(ax, model, mode)
    known = model.landmarks
    files: Files = {
        "scores.csv": model.table(),
        "variance.csv": _variance_table(model.components),
        "mean.csv": LandmarkSequence(model.mean[None], known.names, known.units),
        "shape-model.png": figure,
        "shape-model.svg": figure,
    }
    return files if relation is None else files | {"relation.csv": relation.table()}


def appearance_model_files(study: Study) -> Files:
    """The scores, the variances, and pictures of the first modes."""
    model = models.appearance_model(study)
    count = min(MODES_DRAWN, len(model.variance_ratio))
    figure, axes = _grid(count, 3)
    for mode, row in enumerate(axes):
        for ax, deviations in zip(row, (-3, 0, 3), strict=True):
            image, _ = model.synthesise(deviations * np.eye(count)[mode])
            title = f"Mode {mode + 1} ({model.variance_ratio[mode]:.0%}), {deviations:+} SD"
            figures.draw_image(ax, model, image, title if deviations else "Mean")
    names = {"example": model.shape.landmarks.example_names}
    return {
        "appearance-scores.csv": scores_table(names, model.combined.scores),
        "appearance-variance.csv": _variance_table(model.combined),
        "appearance-model.png": figure,
    }


def projection_files(
    model: AppearanceModel, names: Mapping[int, str], project: Callable[[int], AppearanceFit]
) -> Files:
    """Scores and errors of new examples, and pictures of those that the model fits worst."""
    measured = [(fit.error, fit.shape_error, *fit.scores) for fit in map(project, names)]
    errors, shape_errors, *scores = np.transpose(measured)
    worst = np.array(list(names))[np.argsort(-errors)[:EXAMPLES_DRAWN]].tolist()
    figure, axes = _grid(len(worst), 3)
    for example, row in zip(worst, axes, strict=True):
        fit = project(example)
        figures.draw_image(row[0], model, fit.original, names[example])
        figures.draw_image(row[1], model, fit.reconstruction, "Rebuilt")
        figures.draw_image(row[2], model, fit.residual, f"Residual {fit.error:.3g}", residual=True)
    columns = {"example": list(names.values()), "error": errors, "shape_error": shape_errors}
    return {"projected.csv": scores_table(columns, np.transpose(scores)), "projected.png": figure}


def sparse_set_files(study: Study) -> Files:
    """The chosen landmarks, and the error against their number."""
    curve = required(study.models.curve, "error curve")
    figure, axes = _grid(1, 1, inches=4.5)
    figures.draw_sampling_curve(axes[0, 0], curve)
    return {
        "chosen.csv": models.sparse_set(study),
        "errors.csv": curve.table(),
        "errors.png": figure,
        "errors.svg": figure,
    }


def scores_table(columns: Mapping[str, object], scores: np.ndarray) -> pd.DataFrame:
    """The `columns`, followed by one for each mode of `scores` (example, mode)."""
    return pd.DataFrame(
        {**columns, **{f"mode_{n}": column for n, column in enumerate(scores.T, 1)}}
    )


def write_files(files: Files, folder: Path, *, overwrite: bool) -> list[Path]:
    """Write them all, or none if one would replace a file without leave."""
    paths = [folder / name for name in files]
    check_writable(paths, overwrite=overwrite)
    for path, content in zip(paths, files.values(), strict=True):
        if isinstance(content, Study):
            content.seen_files.check(path)
    writers: dict[type, Callable] = {
        pd.DataFrame: write_table,
        LandmarkSequence: write_landmarks,
        Figure: partial(save_figure, dpi=130),
        Study: Study.save,
    }
    for path, content in zip(paths, files.values(), strict=True):
        writers[type(content)](content, path)
    return paths


def _variance_table(components: Components) -> pd.DataFrame:
    shares = components.variance_ratio
    return pd.DataFrame(
        {
            "mode": np.arange(len(shares)) + 1,
            "variance": components.variances,
            "share": shares,
            "cumulative_share": shares.cumsum(),
        }
    )


def _grid(rows: int, columns: int, inches: float = 3.2) -> tuple[Figure, np.ndarray]:
    figure = Figure((inches * columns, 0.9 * inches * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
