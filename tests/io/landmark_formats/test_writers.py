import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal

from napari_shapemaps import (
    LandmarkSequence,
    read_landmarks,
    write_landmarks,
)
from napari_shapemaps.colours import segment_rgba
from napari_shapemaps.errors import FileError
from napari_shapemaps.io import is_landmark_file, landmark_paths_for
from napari_shapemaps.landmarks import POSITION_FIELDS
from tests.io.landmark_samples import (
    NAN,
)

AWKWARD = ["NA", "007", "=1+1", "'=a", "-x", "a,b", 'say "x"', "Total", "#1", "é 骨", "1.10", "1.1"]
NAMES = st.sampled_from(AWKWARD) | st.text("aB19%_./", min_size=1, max_size=4)


@st.composite
def sequences(draw):
    n, m, dims = draw(st.integers(1, 4)), draw(st.integers(1, 4)), draw(st.integers(2, 3))
    values = st.floats(-1e6, 1e6, allow_subnormal=False) | st.sampled_from([-1.0, NAN])
    return LandmarkSequence(
        draw(
            arrays(float, (n, m, dims), elements=values).filter(
                lambda a: np.isfinite(a).all(-1).any()
            )
        ),
        names=draw(st.lists(NAMES, min_size=m, max_size=m, unique=True)),
        example_names=draw(st.lists(NAMES, min_size=n, max_size=n)),
        units=draw(st.sampled_from(["", "mm", "px"])),
        ordering=draw(st.sampled_from(["cycle", "sequence", "specimens"])),
        labels=draw(st.none() | arrays(int, m, elements=st.integers(0, 3))),
        confidence=draw(st.none() | arrays(float, (n, m), elements=st.sampled_from([0, 0.25, 1]))),
        uncertainty=draw(st.none() | arrays(float, (n, m), elements=st.sampled_from([0, 0.5]))),
        pinned=draw(st.none() | arrays(bool, (n, m))),
        filled=draw(st.none() | arrays(bool, (n, m))),
    )


KEPT = {
    ".csv": ("names", "example_names", "units", "ordering", "labels", *POSITION_FIELDS),
    ".mrk.json": ("names", "example_names", "units", "ordering"),
    ".tps": ("example_names", "units", "ordering"),
    ".fcsv": ("names",),
}
KEPT |= dict.fromkeys((".tsv", ".xlsx", ".npz"), KEPT[".csv"])


@pytest.mark.parametrize("suffix", KEPT)
@given(before=sequences())
def test_round_trip(tmp_path_factory, suffix, before):
    path = tmp_path_factory.mktemp("trip") / f"case{suffix}"
    written = write_landmarks(before, path, segments=np.arange(before.n_landmarks)[::-1] % 3)
    assert sorted(path.parent.iterdir()) == sorted(landmark_paths_for(before, path))
    assert all(map(is_landmark_file, written))
    after = read_landmarks(written)
    assert after.n_dims == (3 if suffix == ".fcsv" else before.n_dims)
    assert_allclose(after.coords[..., : before.n_dims], before.coords, rtol=1e-14)
    assert_array_equal(*(False if one.filled is None else one.filled for one in (after, before)))
    unnamed = len(written) > 1 and set(before.example_names) == {"1"}  # so they take their files'
    for field in set(KEPT[suffix]) - ({"example_names"} if unnamed else set()):
        assert_array_equal(getattr(after, field), getattr(before, field), field)


@pytest.fixture
def phases():
    coords = np.arange(18.0).reshape(2, 3, 3)
    return LandmarkSequence(coords, units="mm", example_names=["5%", "10%"], ordering="cycle")


def test_the_native_table_starts_with_the_documented_columns(tmp_path, phases):
    write_landmarks(replace(phases, labels=[1, 1, 2]), tmp_path / "a.csv", segments=[3, 0, 3])
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table)[:7] == ["frame", "landmark", "x", "y", "z", "label", "segment"]
    assert table["segment"].tolist() == [3, 0, 3] * 2


def test_slicer_gets_a_file_per_phase_and_a_coloured_list_per_segment(tmp_path, phases):
    paths = write_landmarks(phases, tmp_path / "stent.mrk.json", segments=[2, 0, 2])
    assert [path.name for path in paths] == ["stent_5%.mrk.json", "stent_10%.mrk.json"]
    document = json.loads(paths[0].read_text())
    assert document["@schema"].endswith("markups-schema-v1.0.3.json#")
    outliers, second = document["markups"]
    assert [point["label"] for point in second["controlPoints"]] == ["1", "3"]
    assert_allclose(second["display"]["selectedColor"], segment_rgba(2)[:3], atol=1e-4)
    assert outliers["coordinateSystem"] == "LPS"


@pytest.mark.parametrize("suffix", [".mrk.json", ".fcsv"])
@pytest.mark.parametrize(("units", "factor"), [("m", 1000), ("um", 0.001), ("nm", 1e-6)])
def test_slicer_gets_millimetres(tmp_path, phases, suffix, units, factor):
    files = write_landmarks(replace(phases, units=units), tmp_path / f"a{suffix}")
    after = read_landmarks(files)
    assert after.units == "mm"
    assert units == "m" or f'"{units}"' not in files[0].read_text()
    assert_allclose(after.coords, factor * phases.coords)


def test_an_example_named_total_is_no_closing_row(tmp_path):
    before = LandmarkSequence(np.ones((2, 1, 2)), example_names=["Left", "Total"])
    after = read_landmarks(write_landmarks(before, tmp_path / "a.csv"))
    assert after.example_names == before.example_names


def test_a_failure_in_the_last_phase_leaves_every_file_as_it_was(tmp_path, phases, monkeypatch):
    paths = write_landmarks(phases, tmp_path / "a.mrk.json")
    before, texts = [path.read_bytes() for path in paths], ["{}"]

    def until_full(*_, **__):
        if texts:
            return texts.pop()
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(json, "dumps", until_full)
    with pytest.raises(FileError, match="No space left"):
        write_landmarks(phases, tmp_path / "a.mrk.json")
    assert [path.read_bytes() for path in paths] == before
    assert len(list(tmp_path.iterdir())) == 2


def test_an_unknown_suffix_lists_the_known_ones(tmp_path, phases):
    with pytest.raises(FileError, match=r"Use one of .*\.tps"):
        write_landmarks(phases, tmp_path / "a.trc")
