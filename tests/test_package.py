import subprocess
import sys
from fnmatch import fnmatch

import numpy as np
import pytest
from npe2 import PluginManifest

import napari_shapemaps as sm
from napari_shapemaps.colours import segment_colour, segment_rgba
from napari_shapemaps.errors import Cancelled, InputError
from napari_shapemaps.io.landmark_formats.registry import FORMATS
from napari_shapemaps.io.volume_formats.file_formats import FORMATS as SCAN_FORMATS
from napari_shapemaps.progress import map_in_threads


def loaded_by(code):
    script = f"{code}\nimport sys; print(*{{name.split('.')[0] for name in sys.modules}})"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_discovery_loads_nothing_heavy():
    code = "import npe2, napari_shapemaps as sm; npe2.PluginManifest.from_distribution(sm.__name__)"
    assert not loaded_by(code) & {"numpy", "numba", "napari", "qtpy"}


def test_the_library_loads_neither_napari_nor_qt():
    assert not loaded_by("from napari_shapemaps import *") & {"napari", "qtpy", "vispy", "PyQt6"}


def test_the_manifest_imports_and_offers_every_format():
    manifest = PluginManifest.from_distribution("napari-shapemaps")
    manifest.validate_imports()
    patterns = manifest.contributions.readers[0].filename_patterns
    suffixes = [suffix for known in (*FORMATS, *SCAN_FORMATS) for suffix in known.suffixes]
    assert [s for s in suffixes if not any(fnmatch(f"a{s}", p) for p in patterns)] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"coords": [[[0, 0], [1, 1]], [[0, 0]]]}, "as many in each example"),
        ({"coords": np.zeros((4, 2))}, "shape"),
        ({"coords": [[[0, 0], [np.inf, 1]]]}, "Landmark 2 is infinite in example 1"),
        ({"coords": np.zeros((1, 2, 2)), "names": "aa"}, "named 'a'"),
        ({"coords": np.zeros((1, 2, 2)), "labels": [1, -1]}, "whole numbers"),
    ],
)
def test_bad_landmarks_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        sm.LandmarkSequence(**arguments)


def test_half_a_position_is_missing_and_the_callers_array_is_left_alone():
    coords = np.array([[[np.nan, 1.0], [2, 3]]])
    assert np.isnan(sm.LandmarkSequence(coords).coords[0, 0]).all()
    assert coords[0, 0, 1] == 1


def test_twenty_segments_have_twenty_colours_and_outliers_are_grey():
    assert len({segment_colour(number) for number in range(21)}) == 21
    assert np.ptp(segment_rgba(0)[:3]) == 0


def test_cancelling_skips_the_tasks_that_have_not_started(monkeypatch):
    monkeypatch.setenv("SHAPEMAPS_THREADS", "1")
    started = []

    def progress(done, step):
        raise Cancelled

    with pytest.raises(Cancelled):
        map_in_threads(started.append, range(5), progress)
    assert started == []
