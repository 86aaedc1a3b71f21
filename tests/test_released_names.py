"""Programs that follow the manual of release 0.1.0 import from these modules."""

import pkgutil

import pytest

import napari_shapemaps as sm


@pytest.mark.parametrize(
    "path",
    [
        "cohort.run.run_cohort",
        "ct.painting.density_volumes",
        "ct.painting.label_volumes",
        "ct.snapping.snap_to_wire",
        "io.tables.read_table",
        "io.tables.write_table",
        "samples.boxes.four_boxes",
        "samples.pictures.leaf_pictures",
        "samples.stent.stent_landmarks",
        "samples.stent.stent_phantom",
        "study.study.Study",
    ],
)
def test_a_released_path_gives_what_its_package_offers(path):
    package, module, name = path.split(".")
    released = pkgutil.resolve_name(f"{sm.__name__}.{package}.{module}:{name}")
    assert released is pkgutil.resolve_name(f"{sm.__name__}.{package}:{name}")
