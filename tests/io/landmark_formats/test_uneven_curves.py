"""Curves that were clicked with different numbers of points."""

import numpy as np
import pandas as pd
import pytest

from napari_shapemaps import read_landmarks

FIXED = np.random.default_rng(0).uniform(-50, 50, (6, 3))
COUNTS = (10, 16, 22)


def arch(count):
    turn = np.linspace(0, np.pi, count)
    return np.column_stack([50 * np.cos(turn), 50 * np.sin(turn), 5 * turn])


def named(curve, pattern="C.1.{:02}"):
    fixed = {f"S.{number}": point for number, point in enumerate(FIXED, 1)}
    return fixed | {pattern.format(number): point for number, point in enumerate(curve, 1)}


def save(folder, specimens):
    for number, points in enumerate(specimens):
        rows = "".join(f"{name} {x} {y} {z}\n" for name, (x, y, z) in points.items())
        (folder / f"skull{number}.pts").write_text(f"Version 1.0\n{len(points)}\n{rows}")
    return folder


@pytest.mark.parametrize("pattern", ["C.1.{:02}", "C000-{:03}", "jaw_{}"])
def test_curves_are_resampled_to_the_median_count(tmp_path, pattern):
    skulls = read_landmarks(save(tmp_path, [named(arch(count), pattern) for count in COUNTS]))
    np.testing.assert_allclose(skulls.coords, [np.r_[FIXED, arch(16)]] * 3, atol=0.8)
    assert ["resampled" in note for note in skulls.notes] == [True]


def test_curves_in_one_table(tmp_path):
    rows = [(f"s{n}", name, *point) for n in COUNTS for name, point in named(arch(n)).items()]
    table = pd.DataFrame(rows, columns=["specimen", "landmark", "x", "y", "z"])
    table.to_csv(tmp_path / "all.csv", index=False)
    skulls = read_landmarks(tmp_path / "all.csv")
    np.testing.assert_allclose(skulls.coords, [np.r_[arch(16), FIXED]] * 3, atol=0.8)


@pytest.mark.parametrize(("choice", "count", "missing"), [("omit", 6, 0), ("name", 28, 18)])
def test_the_user_may_decide_otherwise(tmp_path, choice, count, missing):
    save(tmp_path, [named(arch(count)) for count in COUNTS])
    skulls = read_landmarks(tmp_path, uneven_curves=choice)
    assert (skulls.n_landmarks, skulls.missing.sum()) == (count, missing)


@pytest.mark.parametrize("points", [arch(22), np.random.default_rng(1).uniform(-50, 50, (22, 3))])
def test_a_list_that_stops_early_lacks_its_last_points(tmp_path, points):
    skulls = read_landmarks(save(tmp_path, [named(points[:count]) for count in COUNTS]))
    assert skulls.missing.sum(axis=1).tolist() == [12, 6, 0]
    np.testing.assert_allclose(skulls.coords[0, 6:16], points[:10])


def test_a_curve_with_a_gap_is_missing(tmp_path):
    curves = [arch(count) for count in COUNTS]
    curves[2][-1] = 9999
    skulls = read_landmarks(save(tmp_path, map(named, curves)))
    assert skulls.missing.sum(axis=1).tolist() == [0, 0, 16]
