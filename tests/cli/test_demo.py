import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from napari_shapemaps.study import Study
from tests.tubes import tube_phantom


@pytest.fixture
def small_phantom(monkeypatch):
    phantom = tube_phantom(field="spine")
    monkeypatch.setattr("napari_shapemaps.samples.device_phantom", lambda _, progress: phantom)


@pytest.fixture
def windows(shapemaps, monkeypatch):
    """What the commands asked the viewer to show."""
    shown = []
    launch = SimpleNamespace(show=lambda study=None, **options: shown.append((study, options)))
    monkeypatch.setitem(sys.modules, "napari_shapemaps.plugin.launch", launch)
    monkeypatch.setenv("DISPLAY", "unused")
    return shown


def test_without_a_display_the_demo_finds_the_rings_in_a_new_folder(shapemaps, small_phantom):
    earlier = Path("shapemaps-demo", "report.html")
    earlier.parent.mkdir()
    earlier.write_text("mine")
    run = shapemaps("demo")
    assert (run.status, earlier.read_text()) == (0, "mine")
    assert "synthetic" in run.out
    study = Study.load("shapemaps-demo-2/study.shapemap")
    assert study.synthetic
    assert study.volumes.n_phases == 6
    assert "has 3 rings, and 3 were found" in run.out
    assert set(study.landmark_rings) == {0, 1, 2, 3}  # 0 is the spine
    assert "--overwrite" in shapemaps("demo", "--out", "shapemaps-demo").err


def test_with_a_display_the_window_starts_from_the_scan_alone(shapemaps, small_phantom, windows):
    assert shapemaps("demo").status == 0
    ((study, options),) = windows
    assert (study.landmarks, study.synthetic, options) == (None, True, {"run": True})
    assert not list(Path().iterdir())


def test_view_hands_its_paths_to_the_window(shapemaps, phantom_files, windows):
    shapemaps("view", phantom_files.ct, phantom_files.landmarks)
    assert windows == [(None, {"paths": [phantom_files.ct, phantom_files.landmarks]})]
