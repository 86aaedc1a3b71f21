import pickle
import shutil

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from scipy.spatial.transform import Rotation

from napari_shapemaps.errors import Cancelled, FileError
from napari_shapemaps.io import is_volume_file, read_volumes
from tests.dicom_sets import AFFINE, LAYOUTS, SECRET, random_voxels, write_scan
from tests.io.dicom_checks import VOXELS, assert_reads, question

COMPRESSED = (uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless)
PERCENTS = ("5%", "30%", "100%")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout(tmp_path, layout):
    write_scan(tmp_path / SECRET, VOXELS, layout=layout)
    volumes = assert_reads(tmp_path / SECRET)
    assert volumes.phases == ("0%", "33%", "66%")
    assert (volumes.modality, volumes.voxels.dtype, list(volumes.notes)) == ("CT", np.int16, [])


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(
    ("clue", "phases", "source"),
    [
        ("ge", PERCENTS, "cardiac cycle"),
        ("siemens", PERCENTS, "Siemens"),
        ("canon", PERCENTS, "Canon"),
        ("canon time", ("45 ms", "270 ms", "900 ms"), "Canon"),
        ("philips", PERCENTS, "Philips"),
        ("description", PERCENTS, "series description"),
        ("comments", PERCENTS, "image comments"),
        ("trigger", ("45 ms", "270 ms", "900 ms"), "trigger time"),
        ("temporal", ("6", "31", "101"), "temporal position"),
    ],
)
def test_clues_beat_series_and_instance_order(tmp_path, layout, syntax, clue, phases, source):
    write_scan(tmp_path, VOXELS, layout=layout, clue=clue, percents=[30, 100, 5], syntax=syntax)
    volumes = assert_reads(tmp_path, VOXELS[[2, 0, 1]])
    assert volumes.phases == phases
    assert source in volumes.phase_source


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_phases_are_inferred_without_a_clue(tmp_path, layout):
    write_scan(tmp_path, VOXELS, layout=layout, clue="none")
    volumes = assert_reads(tmp_path)
    assert "inferred" in volumes.phase_source
    assert "Check their order" in volumes.notes[0]


@pytest.mark.parametrize("layout", LAYOUTS[2:4])
def test_enhanced_frames_fall_back_on_their_temporal_index(tmp_path, layout):
    write_scan(tmp_path, VOXELS, layout=layout, clue="none")
    assert assert_reads(tmp_path).phase_source == "the temporal position index"


@pytest.mark.parametrize(
    "wording", ["ASIR 40% {}%", "{}.0% ASiR-V 50%", "0-90% phase {}%", "CTA 0.6 - {}%", "{},0 %"]
)
def test_the_percentage_is_found_among_others(tmp_path, wording):
    def describe(image, phase, z):
        image.SeriesDescription = wording.format([5, 30, 100][phase])

    write_scan(tmp_path, VOXELS, clue="none", edit=describe)
    assert assert_reads(tmp_path).phases == PERCENTS


@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_an_anonymiser_gave_every_file_its_own_uids(tmp_path, layout):
    def scramble(image, phase, z):
        for keyword in "StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID":
            setattr(image, keyword, uid.generate_uid())

    write_scan(tmp_path, VOXELS, layout=layout, edit=scramble)
    assert_reads(tmp_path)


def test_a_clue_that_does_not_split_evenly_is_passed_over(tmp_path):
    def mislead(image, phase, z):
        image.NominalPercentageOfCardiacPhase = float(z)

    write_scan(tmp_path, VOXELS, layout="one series", clue="philips", edit=mislead)
    assert "Philips" in assert_reads(tmp_path).phase_source


@pytest.mark.parametrize("layout", ["one series", "series per slice", "series per phase"])
def test_trigger_times_may_drift_between_slices(tmp_path, layout):
    def drift(image, phase, z):
        image.TriggerTime, image.InstanceNumber = 10 + phase * (300 + 20 * z), 9 - phase

    write_scan(tmp_path, VOXELS, layout=layout, clue="none", edit=drift)
    assert assert_reads(tmp_path).phases == ("10 ms", "340 ms", "670 ms")


@pytest.mark.parametrize(
    ("syntax", "layout"),
    [
        (uid.ExplicitVRBigEndian, "one series"),
        (uid.DeflatedExplicitVRLittleEndian, "one series"),
        (uid.RLELossless, "one series"),
        (uid.RLELossless, "enhanced"),
        (uid.ImplicitVRLittleEndian, "enhanced"),
        (uid.JPEGLosslessSV1, "one series"),
        (uid.JPEGLSLossless, "one series"),
        (uid.JPEG2000Lossless, "one series"),
    ],
)
def test_encodings(tmp_path, syntax, layout):
    voxels = random_voxels((2, 3, 64, 48))
    paths = write_scan(tmp_path, voxels, layout=layout, syntax=syntax)
    assert pydicom.dcmread(paths[0, 0]).file_meta.TransferSyntaxUID == syntax
    assert_reads(tmp_path, voxels)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, *COMPRESSED])
@pytest.mark.parametrize("bits", [12, 16])
def test_negative_stored_values(tmp_path, syntax, bits):
    stored = random_voxels((1, 1, 64, 48)) // 2
    fields = {"PixelRepresentation": 1, "BitsStored": bits, "HighBit": bits - 1}
    write_scan(tmp_path, stored, syntax=syntax, PixelData=stored.tobytes(), **fields)
    np.testing.assert_array_equal(read_volumes(tmp_path).voxels, stored - 1024)


@pytest.mark.parametrize("syntax", COMPRESSED)
def test_a_damaged_stream_is_an_error_and_no_crash(tmp_path, syntax):
    path = write_scan(tmp_path, random_voxels((1, 1, 64, 48)), syntax=syntax)[0, 0]
    data = bytearray(path.read_bytes())
    start = data.rindex(b"\xfe\xff\x00\xe0") + 8
    data[start + 4 : start + 16] = b"\xff" * 12
    path.write_bytes(data)
    with pytest.raises(FileError, match="cannot be decoded"):
        read_volumes(tmp_path)


def test_files_without_a_preamble(tmp_path):
    for path in write_scan(tmp_path, VOXELS).values():
        image = pydicom.dcmread(path)
        image.preamble, image.file_meta = None, pydicom.dataset.FileMetaDataset()
        image.save_as(path, implicit_vr=True, little_endian=True)
    assert_reads(tmp_path)


def test_an_unknown_encoding_is_named_on_opening(tmp_path):
    for path in write_scan(tmp_path, VOXELS, syntax=uid.RLELossless).values():
        image = pydicom.dcmread(path)
        image.file_meta.TransferSyntaxUID = uid.MPEG2MPML
        image.save_as(path)
    with pytest.raises(FileError, match=r"MPEG2.*uncompressed"):
        read_volumes(tmp_path)


@given(st.integers(0, 10_000), st.floats(-30, 30))
def test_oblique_and_tilted_grids(tmp_path_factory, seed, tilt):
    affine = AFFINE.copy()
    affine[1, 2] = affine[2, 2] * np.tan(np.radians(tilt))
    affine[:3] = Rotation.random(random_state=seed).as_matrix() @ affine[:3]
    folder = tmp_path_factory.mktemp("oblique")
    write_scan(folder, VOXELS[:1], affine)
    volumes = assert_reads(folder, VOXELS[:1], affine)
    assert abs(tilt) < 1 or "tilted" in volumes.notes[0]


def test_slices_are_sorted_along_their_normal(tmp_path):
    downwards = AFFINE @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, -1, 3], [0, 0, 0, 1]]
    write_scan(tmp_path, VOXELS[:, ::-1], downwards)
    assert_reads(tmp_path)


@pytest.mark.parametrize("layout", ["one series", "enhanced"])
def test_each_slice_has_its_own_rescale(tmp_path, layout):
    def rescale(image, phase, z):
        image.RescaleSlope, image.RescaleIntercept = 1 + z / 4, -1000 - phase

    write_scan(tmp_path, VOXELS, layout=layout, edit=rescale)
    slopes, intercepts = 1 + np.arange(4)[:, None, None] / 4, -1000 - np.arange(3)
    assert_reads(tmp_path, (VOXELS + 1024) * slopes + intercepts[:, None, None, None])


def test_padding_does_not_wrap_around(tmp_path):
    stored = np.full((6, 5), -32768, "<i2")
    write_scan(tmp_path, VOXELS, PixelRepresentation=1, PixelData=stored.tobytes())
    assert_reads(tmp_path, np.full(VOXELS.shape, -32768))


def test_unused_high_bits_are_ignored(tmp_path):
    stored = np.full((6, 5), 0xF000 + 1030, "<u2")
    write_scan(tmp_path, VOXELS, BitsStored=12, HighBit=11, PixelData=stored.tobytes())
    assert_reads(tmp_path, np.full(VOXELS.shape, 6))


def test_a_whole_disc(tmp_path):
    """Nested folders with a localiser, a report, other series and other people's files."""
    write_scan(tmp_path / "DICOM" / SECRET / "gated", VOXELS, clue="description")
    write_scan(tmp_path / "DICOM/scout", VOXELS[:1, :1], series=1, ImageType=["", "", "LOCALIZER"])
    write_scan(tmp_path / "DICOM/plain", VOXELS[1:2], series=2, clue="none")
    write_scan(
        tmp_path / "DICOM/best", VOXELS[2:], series=3, percents=[73], SeriesDescription="Best"
    )
    write_scan(
        tmp_path / "DICOM/dose",
        VOXELS[:1, :1],
        series=99,
        SOPClassUID=uid.XRayRadiationDoseSRStorage,
        edit=lambda image, phase, z: image.pop("PixelData"),
    )
    write_scan(tmp_path / "DICOM/organs", VOXELS, layout="enhanced", series=98, Modality="SEG")
    (tmp_path / "README.TXT").write_text(SECRET)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert is_volume_file(tmp_path)
    notes = " ".join(assert_reads(tmp_path).notes)
    assert "localisers, reports or screenshots: 2" in notes
    assert "segmentations or contours: 1" in notes
    assert "scan 2" in notes
    assert_reads(tmp_path, VOXELS[1:2], scan="2")
    (tmp_path / "DICOMDIR").touch()
    assert_reads(tmp_path / "DICOMDIR")


@pytest.mark.parametrize("layout", LAYOUTS[:3])
@pytest.mark.parametrize("other", [{"ConvolutionKernel": "Bv59"}, {"study": "second"}, {}])
def test_two_gated_scans_are_a_choice(tmp_path, layout, other):
    second = random_voxels(seed=1)
    write_scan(tmp_path, VOXELS, layout=layout)
    write_scan(tmp_path, second, layout=layout, series=20, **other)
    asked = question(tmp_path)
    assert (asked.option, set(asked.choices)) == ("scan", {"5", "20"})
    assert "3 phases (0% to 66%) of 5 × 6 × 4 voxels" in asked.choices["20"]
    assert_reads(tmp_path, scan="5")
    assert_reads(tmp_path, second, scan="20")
    assert "no such scan" in question(tmp_path, scan="6").question


def test_two_plain_series_are_phases_only_on_request(tmp_path):
    write_scan(tmp_path, VOXELS[:2], clue="none")
    assert list(question(tmp_path).choices) == ["5", "6", "5.2"]
    assert_reads(tmp_path, VOXELS[:2], scan="5.2")


def test_one_file_opens_the_scan_it_is_part_of(tmp_path):
    paths = write_scan(tmp_path, VOXELS)
    write_scan(tmp_path, random_voxels(seed=1), series=20)
    assert is_volume_file(paths[1, 2])
    assert_reads(paths[1, 2])


def test_a_folder_for_each_phase(tmp_path):
    for (phase, _), path in write_scan(tmp_path, VOXELS).items():
        (tmp_path / str(phase)).mkdir(exist_ok=True)
        last = path.rename(tmp_path / str(phase) / path.name)
    assert_reads(tmp_path)
    assert_reads([tmp_path / "2", tmp_path / "0"], VOXELS[::2])
    assert "one phase of a gated scan" in assert_reads(last, VOXELS[2:]).notes[0]


@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(("z", "kept"), [(0, slice(1, 4)), (2, slice(0, 2))])
def test_a_slice_missing_from_one_phase(tmp_path, layout, z, kept):
    write_scan(tmp_path, VOXELS, layout=layout)[1, z].unlink()
    named = f"slice {z + 1} (at {400 + 1.25 * z:.2f} mm) is missing in phase 33%"
    assert named in question(tmp_path).question
    assert named in assert_reads(tmp_path, VOXELS[::2], missing="skip").notes[0]
    affine = AFFINE.copy()
    affine[2, 3] += 1.25 * kept.start
    assert_reads(tmp_path, VOXELS[:, kept], affine, missing="crop")


def test_a_slice_missing_from_every_phase(tmp_path):
    paths = write_scan(tmp_path, VOXELS)
    for phase in range(3):
        paths[phase, 2].unlink()
    asked = question(tmp_path)
    assert "1 slice is missing between 401.25 and 403.75 mm" in asked.question
    assert list(asked.choices) == ["crop"]


def test_a_gap_never_shifts_inferred_phases(tmp_path):
    write_scan(tmp_path, VOXELS, layout="one series", clue="none")[0, 3].unlink()
    assert "missing in one of the phases" in question(tmp_path, missing="skip").question
    assert_reads(tmp_path, VOXELS[:, :3], missing="crop")


def test_a_missing_phase_is_noted(tmp_path):
    write_scan(tmp_path, VOXELS, percents=[0, 10, 30])
    assert assert_reads(tmp_path).notes == ["A phase may be missing between 10% and 30%."]


@pytest.mark.parametrize("n_phases", [1, 3])
@pytest.mark.parametrize("clue", ["ge", "none"])
@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_a_doubled_slice_is_named(tmp_path, n_phases, clue, layout):
    original = write_scan(tmp_path, VOXELS[:n_phases], layout=layout, clue=clue)[0, 2]
    image = pydicom.dcmread(original)
    image.SOPInstanceUID, image.InstanceNumber = uid.generate_uid(), 99
    image.save_as(tmp_path / "extra")
    with pytest.raises(FileError, match=r"slice 3 \(at 402.50 mm\) is doubled.*extra") as raised:
        read_volumes(tmp_path)
    assert original.name in str(raised.value)


def test_exact_copies_are_set_aside(tmp_path):
    write_scan(tmp_path / "scan", VOXELS)
    shutil.copytree(tmp_path / "scan", tmp_path / "scan (copy)")
    assert assert_reads(tmp_path).notes == ["Set aside copies of other files: 12."]


def test_phases_that_nothing_orders_are_refused(tmp_path):
    write_scan(tmp_path, VOXELS, layout="one series", clue="none", InstanceNumber=1)
    with pytest.raises(FileError, match="neither a phase nor an instance number"):
        read_volumes(tmp_path)


def test_a_slice_off_centre_is_refused(tmp_path):
    def shift(image, phase, z):
        image.ImagePositionPatient[0] += (phase, z) == (1, 2)

    write_scan(tmp_path, VOXELS, edit=shift)
    with pytest.raises(FileError, match=r"slice 3 is 2\.0 voxels from its place"):
        read_volumes(tmp_path)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
@pytest.mark.parametrize("kept", [-10, -200, 400, 140, 0])
def test_a_file_cut_short_is_named_on_opening(tmp_path, syntax, kept):
    path = write_scan(tmp_path, VOXELS, syntax=syntax)[2, 3]
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(
        FileError, match=f"{path.name}: is cut short|slice 4 .* missing in phase 66"
    ):
        read_volumes(tmp_path)


def test_a_damaged_file_of_another_series_does_not_block(tmp_path):
    write_scan(tmp_path, VOXELS)
    path = write_scan(tmp_path, VOXELS[:1, :1], series=1, clue="none")[0, 0]
    path.write_bytes(path.read_bytes()[:-10])
    assert assert_reads(tmp_path).notes == ["Set aside damaged files: 1."]


def test_only_localisers(tmp_path):
    write_scan(tmp_path, VOXELS, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    with pytest.raises(FileError, match="holds no slices"):
        read_volumes(tmp_path)


def test_a_phase_is_read_on_demand_and_once(tmp_path):
    paths = write_scan(tmp_path, VOXELS)
    volumes = read_volumes(tmp_path)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(volumes.voxels)), VOXELS)
    volumes.volume(0)[:] = 0
    for path in paths.values():
        path.unlink()
    np.testing.assert_array_equal(volumes.voxels[0, 2], VOXELS[0, 2])
    with pytest.raises(FileError, match="cannot be read any more"):
        volumes.volume(1)


def test_opening_can_be_cancelled(tmp_path):
    def cancel(done, step):
        raise Cancelled

    write_scan(tmp_path, VOXELS)
    with pytest.raises(Cancelled):
        read_volumes(tmp_path, progress=cancel)


@pytest.mark.parametrize(
    "fields",
    [
        {"HeartRate": 75},
        {"HeartRate": 0, "NominalInterval": 800},
        {"CardiacRRIntervalSpecified": 800.0},
        {"ScanOptions": ["OSCRATEMIN060BPM", "OSCRATEAVG075BPM"]},
        {"ImageComments": "75bpm, 70%"},
    ],
)
def test_heart_rate_and_window(tmp_path, fields):
    write_scan(tmp_path, VOXELS, WindowCenter=[200, 40], WindowWidth=[600, 400], **fields)
    volumes = read_volumes(tmp_path)
    assert (volumes.heart_rate, volumes.window, volumes.ordering) == (75, (-100, 500), "cycle")
