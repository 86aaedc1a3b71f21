from types import SimpleNamespace

import pytest

from napari_shapemaps.cli import main
from napari_shapemaps.io import write_landmarks, write_volumes
from napari_shapemaps.samples import stent_phantom
from tests.tubes import skip_charts


@pytest.fixture
def shapemaps(capsys, monkeypatch, tmp_path):
    """Runs the command in an empty folder, with no display."""
    monkeypatch.chdir(tmp_path)
    skip_charts(monkeypatch)
    monkeypatch.setattr("sys.platform", "linux")
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def phantom():
    return stent_phantom(rings=2, spine=False, count=60, phases=5)


@pytest.fixture(scope="session")
def phantom_files(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantom")
    write_volumes(phantom.volumes, folder / "ct.nii")
    write_landmarks(phantom.landmarks, folder / "rings.csv")
    return SimpleNamespace(ct=folder / "ct.nii", landmarks=folder / "rings.csv")
