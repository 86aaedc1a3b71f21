import pytest

from napari_shapemaps.cli import main
from napari_shapemaps.io import write_landmarks
from napari_shapemaps.landmarks import LandmarkSequence
from tests.cohort.moving_parts import two_parts
from tests.dicom_sets import SECRET


@pytest.fixture(scope="session")
def write_case():
    """Writes landmarks into a folder named after the patient, and returns the relative path."""

    def write(folder, name, travel):
        path = folder / SECRET / f"{SECRET} {name}.csv"
        write_landmarks(LandmarkSequence(two_parts(travel), units="mm"), path)
        return path.relative_to(folder)

    return write


@pytest.fixture
def batch(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["batch", *map(str, arguments)])
        return stop.value.code, "".join(capsys.readouterr())

    return run
