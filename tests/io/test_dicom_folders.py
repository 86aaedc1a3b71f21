"""Repeated positions do not make a gated scan, and no series opens unasked that may be wrong."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom import Dataset

from napari_shapemaps import Study, read_volumes
from tests.dicom_sets import AFFINE, LAYOUTS, random_voxels, write_scan
from tests.io.dicom_checks import VOXELS, assert_reads, question

ANGIOGRAM = random_voxels((1, 13, 6, 5), seed=2)
ONE_SLICE = random_voxels((6, 1, 6, 5), seed=3)
UNNAMED = {"clue": "none", "SeriesDescription": ""}


def each_phase(**fields):
    return lambda image, phase, z: image.update({key: each[phase] for key, each in fields.items()})


def assert_three_scans(folder):
    alone = [key for key, text in question(folder).choices.items() if "1 phase of" in text]
    found = [
        assert_reads(folder, volume[None], scan=key)
        for key, volume in zip(alone, VOXELS, strict=True)
    ]
    assert len(found) == len(alone) == 3


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(
    ("voxels", "fields"),
    [
        (ONE_SLICE, {"edit": each_phase(AcquisitionTime=[f"10150{n}" for n in range(6)])}),
        (ONE_SLICE, {"edit": each_phase(TemporalPositionIdentifier=range(1, 7))}),
        (ONE_SLICE, {"ImageType": ["DERIVED", "SECONDARY", "OTHER"]}),  # copies of the localiser
        (random_voxels((6, 3, 6, 5)), {"SeriesDescription": "SureStart"}),
    ],
)
def test_one_place_watched_does_not_count_beside_a_scan(tmp_path, layout, voxels, fields):
    write_scan(tmp_path, voxels, layout=layout, series=20, **UNNAMED | fields)
    write_scan(tmp_path, ANGIOGRAM, **UNNAMED)
    assert_reads(tmp_path, ANGIOGRAM)


def test_bolus_tracking_alone_opens_on_request_and_as_no_cycle(tmp_path):
    write_scan(tmp_path, ONE_SLICE, layout="one series", **UNNAMED)
    assert "bolus tracking" in question(tmp_path).question
    affine = AFFINE @ np.diag([1, 1, 2 / 1.25, 1])  # a single slice is as deep as it is thick
    assert assert_reads(tmp_path, ONE_SLICE, affine, scan="5").ordering == "sequence"


def test_a_preview_of_all_phases_gives_way_to_the_gated_scan(tmp_path):
    write_scan(tmp_path, ONE_SLICE, layout="one series", series=2)
    write_scan(tmp_path, VOXELS)
    assert_reads(tmp_path)


@pytest.mark.parametrize(
    ("phases", "other"),
    [
        ({"voxels": VOXELS}, {"voxels": ANGIOGRAM}),  # the heart, beside the whole aorta
        ({"voxels": VOXELS[:2], "percents": [35, 75]}, {}),
        ({"voxels": VOXELS, **UNNAMED}, {}),
        ({"voxels": VOXELS}, {"study": "second", "StudyDate": "20200101"}),
        ({"voxels": VOXELS}, {"PatientID": "2"}),
    ],
)
def test_phases_do_not_always_win(tmp_path, phases, other):
    write_scan(tmp_path, **phases)
    write_scan(tmp_path, **{"voxels": ANGIOGRAM[:, :4], **other}, series=20, clue="none")
    assert {"5", "20"} <= question(tmp_path).choices.keys()


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(
    "fields",
    [
        {"NominalPercentageOfCardiacPhase": [75] * 3},
        {"NominalPercentageOfCardiacPhase": [75] * 3, "TriggerTime": [612, 630, 950]},
        {"TriggerTime": [612, 630, 650], "AcquisitionNumber": [1, 2, 3]},
        {"NominalPercentageOfCardiacPhase": [40, 72, 75], "AcquisitionNumber": [1, 2, 3]},
        {"AcquisitionTime": ["100000", "100010", "100110"]},
        {"AcquisitionNumber": [1, 2, 3]},
    ],
)
def test_passes_with_contrast_are_no_phases(tmp_path, layout, fields):
    write_scan(tmp_path, VOXELS, layout=layout, **UNNAMED, edit=each_phase(**fields))
    assert_three_scans(tmp_path)


def test_passes_are_known_by_their_names(tmp_path):
    edit = each_phase(SeriesDescription=["Nativ", "Arterial", "Delayed"])
    write_scan(tmp_path, VOXELS, percents=[72, 74, 75], edit=edit)
    assert_three_scans(tmp_path)


def test_passes_of_one_series_may_differ_in_length(tmp_path):
    write_scan(tmp_path / "a", VOXELS[:1], **UNNAMED, AcquisitionTime="100000")
    write_scan(tmp_path / "b", ANGIOGRAM, **UNNAMED, AcquisitionTime="100040")
    assert_reads(tmp_path, ANGIOGRAM, scan=list(question(tmp_path).choices)[1])


def in_the_standard_field(image, energy):
    image.MultienergyCTCharacteristicsSequence = [item := Dataset()]
    item.MonoenergeticEnergyEquivalent = float(energy)


def in_ges_field(image, energy):
    image.private_block(0x53, "GEHC_CT_ADVAPP_001", create=True).add_new(0x75, "DS", energy)


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(
    "state",
    [
        in_the_standard_field,
        in_ges_field,
        lambda image, energy: setattr(image, "ImageComments", f"ME {energy} keV"),
        lambda image, energy: setattr(image, "ImageType", [*"ABCDE", f"ME{energy}KEV"]),
    ],
)
def test_energies_are_no_phases(tmp_path, layout, state):
    def edit(image, phase, z):
        state(image, 40 + 15 * phase)

    write_scan(tmp_path, VOXELS, layout=layout, **UNNAMED, edit=edit)
    assert_three_scans(tmp_path)


def test_materials_are_no_phases(tmp_path):
    write_scan(tmp_path, VOXELS, **UNNAMED, MultienergyCTAcquisition="YES")
    assert_three_scans(tmp_path)


def test_a_series_that_was_exported_three_times_is_no_three_phases(tmp_path):
    write_scan(tmp_path, VOXELS[[0, 0, 0]], **UNNAMED)
    assert "1 phase of" in question(tmp_path).choices["5"]


def test_a_study_finds_the_scan_that_its_choice_once_stood_for(tmp_path):
    write_scan(tmp_path / "ct", VOXELS, **UNNAMED, edit=each_phase(AcquisitionNumber=[1, 2, 3]))
    joined = read_volumes(tmp_path / "ct", scan="5.2")
    Study.of(volumes=replace(joined, read_options={"scan": "5"})).save(tmp_path / "a.shapemap")
    np.testing.assert_array_equal(Study.load(tmp_path / "a.shapemap").volumes.voxels, VOXELS)
