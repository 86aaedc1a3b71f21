"""A phase is one moment of one acquisition."""

import numpy as np
import pydicom
import pytest
from pydicom import uid

from napari_shapemaps.errors import FileError
from napari_shapemaps.io import read_volumes
from tests.dicom_sets import LAYOUTS, random_voxels, write_scan
from tests.io.dicom_checks import VOXELS, assert_reads, question

PLAIN = random_voxels((1, 4, 6, 5), seed=1)
TWO_PASSES = [
    ({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}),
    ({"AcquisitionTime": "235800"}, {"AcquisitionTime": "000130.5"}),
    ({"AcquisitionDateTime": "20190521100000+0100"}, {"AcquisitionDateTime": "20190521100400"}),
    ({"ContrastBolusAgent": "NONE"}, {"ContrastBolusAgent": "Iodine"}),
]


def described(names, **fields):
    """An edit that gives each phase a description, and a value of each other field."""

    def edit(image, phase, z):
        image.update(
            {key: each[phase] for key, each in {"SeriesDescription": names, **fields}.items()}
        )

    return edit


@pytest.mark.parametrize(("before", "after"), TWO_PASSES)
@pytest.mark.parametrize(("clue", "percent"), [("ge", 33), ("ge", 75), ("description", 0)])
def test_a_plain_scan_is_no_phase_of_a_contrast_scan(tmp_path, clue, percent, before, after):
    write_scan(tmp_path, PLAIN, clue=clue, percents=[percent], series=4, **before)
    write_scan(tmp_path, VOXELS, clue=clue, **after)
    assert "scan 4" in assert_reads(tmp_path).notes[0]
    assert_reads(tmp_path, PLAIN, scan="4")


@pytest.mark.parametrize(("before", "after"), TWO_PASSES)
def test_two_passes_in_one_series(tmp_path, before, after):
    write_scan(tmp_path / "a", PLAIN, layout="one series", percents=[33], **before)
    write_scan(tmp_path / "b", VOXELS, layout="one series", **after)
    assert_reads(tmp_path)


def test_volumes_minutes_apart_in_one_series_are_a_choice(tmp_path):
    edit = described(["Liver"] * 3, AcquisitionTime=["1000", "1004", "100440"])
    write_scan(tmp_path, VOXELS, layout="one series", clue="none", edit=edit)
    assert_reads(tmp_path, VOXELS[1:2], scan=list(question(tmp_path).choices)[1])


@pytest.mark.parametrize(("series", "percent"), [(2, 0), (2, 33), (4, 66), (8, 0), (8, 66)])
def test_a_lone_rival_does_not_replace_a_phase(tmp_path, series, percent):
    write_scan(tmp_path, PLAIN, percents=[percent], series=series)
    write_scan(tmp_path, VOXELS)
    assert_reads(tmp_path)


@pytest.mark.parametrize("clue", ["ge", "description"])
@pytest.mark.parametrize(
    "stamp",
    [
        lambda phase, z: {"AcquisitionNumber": phase + 1},
        lambda phase, z: {"AcquisitionNumber": z // 2, "AcquisitionTime": f"10000{z + phase / 4}"},
        lambda phase, z: {"AcquisitionTime": f"1000{20 * phase:02}"},
    ],
)
def test_phases_may_have_numbers_and_times_of_their_own(tmp_path, clue, stamp):
    write_scan(tmp_path, VOXELS, clue=clue, edit=lambda image, *at: image.update(stamp(*at)))
    assert assert_reads(tmp_path).ordering == "cycle"


@pytest.mark.parametrize(
    "stamp",
    [
        lambda phase, z: {"AcquisitionTime": f"12000{3 * phase + z / 2}"},
        lambda phase, z: {"AcquisitionTime": f"12000{z + phase / 10}"},
        lambda phase, z: {"AcquisitionTime": ["235959", "000000", "000001"][phase]},
        lambda phase, z: {"AcquisitionTime": "120000", "AcquisitionNumber": phase + 9},
        lambda phase, z: {"ContentTime": f"12000{phase}"},
    ],
)
def test_time_and_acquisition_number_beat_instance_numbers(tmp_path, stamp):
    def edit(image, phase, z):
        image.update({"InstanceNumber": 4 * ((phase + z) % 3) + z, **stamp(phase, z)})

    write_scan(tmp_path, VOXELS, layout="one series", clue="ge", edit=edit, percents=[0] * 3)
    assert assert_reads(tmp_path).ordering == "cycle"


@pytest.mark.parametrize("keyword", ["AcquisitionTime", "ContentTime"])
def test_a_gated_helix_meets_each_slice_at_another_phase(tmp_path, keyword):
    def edit(image, phase, z):
        setattr(image, keyword, f"12000{0.3 * (z + (phase - z) % 3):.1f}")

    write_scan(tmp_path, VOXELS, layout="one series", clue="none", edit=edit)
    assert "instance numbers" in assert_reads(tmp_path).phase_source


@pytest.mark.parametrize(
    "number", [lambda p, z: 3 * z + p, lambda p, z: z // 2 * 6 + 2 * p + z % 2]
)
def test_instance_numbers_by_position_or_by_slab(tmp_path, number):
    def edit(image, phase, z):
        image.InstanceNumber = number(phase, z)

    write_scan(tmp_path, VOXELS, layout="one series", clue="none", edit=edit)
    assert_reads(tmp_path)


def test_shuffled_instance_numbers_are_refused(tmp_path):
    numbers = iter(np.random.default_rng(0).permutation(12).tolist())
    write_scan(
        tmp_path,
        VOXELS,
        layout="one series",
        clue="none",
        edit=lambda image, phase, z: setattr(image, "InstanceNumber", next(numbers)),
    )
    with pytest.raises(FileError, match="in a regular order"):
        read_volumes(tmp_path)


@pytest.mark.parametrize(
    ("names", "fields"),
    [
        ([f"Aorta ASiR-V {n}%" for n in range(0, 100, 20)], {}),
        ([f"Aorta {n}% ASIR" for n in (30, 50, 70)], {}),
        ([f"Aorta {n} % dose" for n in (25, 50, 100)], {}),
        ([f"Aorta IR{n}%" for n in (30, 50, 70)], {}),
        ([f"Mono {n} keV" for n in range(40, 90, 10)], {}),
        ([f"iDose ({n})" for n in range(1, 6)], {}),
        (["Aorta XQ 30%", "Aorta XQ 60%"], {}),
        (["Lung 50%", "Bone 70%", "Soft 100%"], {}),
        (["Recon 1", "Recon 2", "Recon 3"], {}),
        (["Abdomen"] * 3, {"AcquisitionNumber": [1, 2, 3]}),
        (["Abdomen"] * 3, {"AcquisitionTime": ["100000", "100030", "100100"]}),
        (["Abdomen"] * 3, {"KVP": [80, 100, 140]}),
        (["Aorta 10%", "Aorta 40%", "Aorta 70%"], {"AcquisitionTime": ["1000", "1005", "1010"]}),
    ],
)
def test_static_series_and_reconstructions_are_no_phases(tmp_path, names, fields):
    voxels = random_voxels((len(names), 2, 2, 2))
    write_scan(tmp_path, voxels, clue="none", edit=described(names, **fields))
    assert "1 phase of" in question(tmp_path).choices["6"]


@pytest.mark.parametrize(
    ("names", "phases", "ordering"),
    [
        (["BestSyst 35 %", "BestDiast 73 %"], ("35%", "73%"), "sequence"),
        ([f"Aorta {n}% iDose" for n in (0, 33, 66)], ("0%", "33%", "66%"), "cycle"),
        ([f"Insp {n}%" for n in (0, 33, 66)], ("0%", "33%", "66%"), "cycle"),
        (["0% Ex", "25% Ex", "50% In", "75% In"], ("0%", "25%", "50%", "75%"), "cycle"),
        (["0% In", "50% In", "100% In"], ("0% in", "50% in", "100% in"), "sequence"),
        ([f"CorCTA {n} ms" for n in (200, 250)], ("200 ms", "250 ms"), "sequence"),
        ([f"Phase {n}" for n in (1, 2, 3)], ("1", "2", "3"), "cycle"),
        ([f"T{n}0" for n in range(5)], ("1", "2", "3", "4", "5"), "cycle"),
        (["Func 40 - 70 %"] * 3, ("1", "2", "3"), "sequence"),
        (["Func 0.6 Bv40 3 0 - 75 %"] * 4, ("1", "2", "3", "4"), "cycle"),
    ],
)
def test_phases_by_their_descriptions(tmp_path, names, phases, ordering):
    voxels = random_voxels((len(names), 2, 2, 2))
    write_scan(tmp_path, voxels, clue="none", edit=described(names))
    volumes = assert_reads(tmp_path, voxels)
    assert (volumes.phases, volumes.ordering) == (phases, ordering)


def test_a_long_dynamic_series_is_no_cycle(tmp_path):
    edit = described([""] * 3, AcquisitionTime=["1000", "1002", "1004"])
    write_scan(tmp_path, VOXELS, layout="one series", clue="temporal", edit=edit)
    assert assert_reads(tmp_path).ordering == "sequence"


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize("pattern", ["Resp 2.0 B30f {0}% {1}", "4D {1}hale {0} %"])
def test_breathing_in_and_out_is_one_cycle(tmp_path, layout, pattern):
    breath = [(50, "Ex"), (0, "In"), (100, "Ex"), (100, "In"), (50, "In")]
    voxels = random_voxels((5, 2, 2, 2))
    edit = described([pattern.format(*each) for each in breath])
    percents = [depth for depth, _ in breath]
    write_scan(tmp_path, voxels, layout=layout, clue="siemens", percents=percents, edit=edit)
    write_scan(tmp_path, voxels[:1], series=1, SeriesDescription="Average 0% In - 50% Ex")
    volumes = assert_reads(tmp_path, voxels[[1, 4, 3, 2, 0]])
    assert volumes.phases == ("0% in", "50% in", "100% in", "100% ex", "50% ex")
    assert volumes.ordering == "cycle"


@pytest.mark.parametrize(
    "change",
    [
        lambda image: setattr(image.file_meta, "SourceApplicationEntityTitle", "ARCHIVE"),
        lambda image: setattr(image, "SOPInstanceUID", uid.generate_uid()),
        lambda image: image.compress(uid.RLELossless, encoding_plugin="pydicom"),
        lambda image: image.pop("NominalPercentageOfCardiacPhase", None),
    ],
)
@pytest.mark.parametrize("layout", ["series per phase", "enhanced"])
def test_a_second_export_of_the_same_images(tmp_path, layout, change):
    paths = set(write_scan(tmp_path, VOXELS, layout=layout).values())
    for path in paths:
        image = pydicom.dcmread(path)
        change(image)
        image.save_as(copy := path.with_name(f"A{path.name}"))
    assert assert_reads(tmp_path).notes == [f"Set aside copies of other files: {len(paths)}."]
    assert_reads(copy)
    assert_reads(path)


def test_a_copy_that_is_cut_short_does_not_block(tmp_path):
    path = write_scan(tmp_path, VOXELS)[1, 1]
    path.with_name("again").write_bytes(path.read_bytes()[:-10])
    assert_reads(tmp_path)


def test_one_uid_for_all_images_makes_no_copies(tmp_path):
    write_scan(tmp_path, VOXELS * 0, layout="one series", SOPInstanceUID="1.2", InstanceNumber=1)
    assert_reads(tmp_path, VOXELS * 0)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("stored", "signed", "stated", "edge", "inside"),
    [
        (63536, 0, [63536], -1024, -1024),
        (63536, 0, [-2000], -1024, -1024),
        (5000, 0, [4900, 5100], -1024, -1024),
        (32767, 1, [32767], -1024, -1024),
        (4095, 0, [4095], -1024, 3071),  # saturated metal has this value too
        (1024, 0, [1024], -1024, 0),  # and water this one
        (-2000, 1, [63536], -3024, -3024),
    ],
)
def test_padding_is_no_metal(tmp_path, syntax, stored, signed, stated, edge, inside):
    pixels, expected = np.full((2, 6, 5), [[[1100]], [[76]]])
    pixels[0, :2] = pixels[5, 4] = pixels[3, 2] = stored
    expected[0, :2], expected[5, 4], expected[3, 2] = edge, edge, inside

    def pad(image, phase, z):
        for element, value in zip((0x00280120, 0x00280121), stated, strict=False):
            image.add_new(element, "SS" if value < 0 else "US", value)

    fields = {"PixelRepresentation": signed, "PixelData": pixels.astype("<u2").tobytes()}
    write_scan(tmp_path, PLAIN[:, :2], syntax=syntax, edit=pad, **fields)
    assert_reads(tmp_path, [[expected] * 2])
