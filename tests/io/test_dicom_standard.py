"""What the standard allows, and what anonymisers leave."""

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from napari_shapemaps.errors import FileError
from napari_shapemaps.io import is_label_file, read_labels, read_volumes
from napari_shapemaps.volumes import VolumeSequence
from tests.dicom_sets import AFFINE, LAYOUTS, random_voxels, write_scan
from tests.io.dicom_checks import VOXELS, assert_reads, question

SHUFFLED, IN_ORDER = [30, 60, 0], VOXELS[[2, 0, 1]]
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]


def rewrite(paths, change):
    for path in set(paths):
        change(image := pydicom.dcmread(path))
        image.save_as(path)


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("layout", LAYOUTS[:2])
@pytest.mark.parametrize(
    ("group", "creator", "element"),
    [(0x7005, "TOSHIBA_MEC_CT3", 0x04), (0x01F1, "ELSCINT1", 0x41), (0x45, "GEMS_HELIOS_01", 0x33)],
)
def test_a_private_field_is_found_by_its_creator(tmp_path, syntax, layout, group, creator, element):
    def edit(image, phase, z):
        other = "X" * len(creator)  # so that only the creators tell two headers apart
        values = {other: 10 * phase + 10, creator: SHUFFLED[phase]}
        for owner in sorted(values, reverse=bool(z % 2)):
            block = image.private_block(group, owner, create=True)
            block.add_new(element, "SH", f"{values[owner]:02}")

    write_scan(tmp_path, VOXELS, layout=layout, clue="none", syntax=syntax, edit=edit)
    assert assert_reads(tmp_path, IN_ORDER).phases == ("0%", "30%", "60%")


@pytest.mark.parametrize(("creator", "voxels"), [("ARCHIVE", VOXELS), ("", IN_ORDER)])
def test_another_creator_is_not_believed_but_a_removed_one_is(tmp_path, creator, voxels):
    def edit(image, phase, z):
        image[0x70050010].value = creator

    write_scan(tmp_path, VOXELS, layout="one series", clue="canon", percents=SHUFFLED, edit=edit)
    assert_reads(tmp_path, voxels)


def test_legacy_converted_frames_keep_their_own_fields(tmp_path):
    def convert(whole):
        whole.SOPClassUID = uid.LegacyConvertedEnhancedCTImageStorage
        whole.SharedFunctionalGroupsSequence[0].UnassignedSharedConvertedAttributesSequence = [
            shared := Dataset()
        ]
        shared.HeartRate = 75
        for frame in whole.PerFrameFunctionalGroupsSequence:
            percent = frame.CardiacSynchronizationSequence[0].NominalPercentageOfCardiacPhase
            frame.UnassignedPerFrameConvertedAttributesSequence = [own := Dataset()]
            own.ScanOptions = f"TP{percent:g}PC0965"
            del frame.CardiacSynchronizationSequence, frame.FrameContentSequence

    rewrite(write_scan(tmp_path, VOXELS, layout="enhanced", percents=SHUFFLED).values(), convert)
    scan = assert_reads(tmp_path, IN_ORDER)
    assert (scan.phases, scan.heart_rate) == (("0%", "30%", "60%"), 75)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
@pytest.mark.parametrize("layout", ["one series", "enhanced"])
@pytest.mark.parametrize("count", [None, "", 0])
def test_an_obvious_number_of_frames_may_be_left_out(tmp_path, syntax, layout, count):
    def blank(image):
        image.NumberOfFrames = count
        if count is None:
            del image.NumberOfFrames

    rewrite(write_scan(tmp_path, VOXELS, layout=layout, syntax=syntax).values(), blank)
    assert_reads(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: setattr(image, "NumberOfFrames", 3),
        lambda image: setattr(image, "NumberOfFrames", 5),
        lambda image: image.PerFrameFunctionalGroupsSequence.pop(),
        lambda image: setattr(image, "PixelData", image.PixelData * 2),
        lambda image: image.update(
            {"PixelData": image.PixelData[:-60], "DataSetTrailingPadding": bytes(999)}
        ),
    ],
)
def test_a_phase_that_miscounts_its_frames_is_named(tmp_path, change):
    path = write_scan(tmp_path, VOXELS, layout="enhanced per phase")[2, 0]
    rewrite([path], change)
    with pytest.raises(FileError, match=f"{path.name}: declares another number of frames"):
        read_volumes(tmp_path)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless])
def test_data_may_follow_the_pixels(tmp_path, syntax):
    def append(image):
        image.private_block(0x7FE1, "ARCHIVE", create=True).add_new(0x01, "OB", bytes(20_000))
        image.DataSetTrailingPadding = bytes(100)

    rewrite(write_scan(tmp_path, VOXELS, syntax=syntax).values(), append)
    assert not assert_reads(tmp_path).notes


def own_for_each_phase(*keywords):
    def edit(image, phase, z):
        for keyword in keywords:
            setattr(image, keyword, uid.generate_uid(entropy_srcs=[keyword, str(phase)]))

    return edit


@pytest.mark.parametrize("keywords", [["FrameOfReferenceUID"], ["StudyInstanceUID"]])
def test_an_anonymiser_gave_each_series_its_own_uids(tmp_path, keywords):
    write_scan(tmp_path, VOXELS, percents=SHUFFLED, edit=own_for_each_phase(*keywords))
    assert_reads(tmp_path, IN_ORDER)


def test_series_of_different_patients_are_phases_only_on_request(tmp_path):
    write_scan(tmp_path, VOXELS, percents=SHUFFLED, edit=own_for_each_phase("PatientID"))
    assert list(question(tmp_path).choices) == ["5", "6", "7", "5.2"]
    assert assert_reads(tmp_path, IN_ORDER, scan="5.2").phases == ("0%", "30%", "60%")


@pytest.mark.parametrize(("clue", "percents"), [("none", None), ("ge", [70, 75, 40])])
def test_visits_without_dates_are_no_phases(tmp_path, clue, percents):
    edit = own_for_each_phase("StudyInstanceUID", "FrameOfReferenceUID")
    write_scan(tmp_path, VOXELS, clue=clue, percents=percents, edit=edit)
    assert "1 phase of" in question(tmp_path).choices["6"]


def test_an_anonymiser_gave_all_series_one_uid(tmp_path):
    write_scan(tmp_path, VOXELS, SeriesInstanceUID="1.2")
    write_scan(
        tmp_path, random_voxels((1, 4, 6, 5), 1), series=2, clue="none", SeriesInstanceUID="1.2"
    )
    assert_reads(tmp_path)


def write_seg(folder, masks):
    """(structure, z, y, x) as one object, whose empty frames are left out."""
    path = write_scan(folder, masks, layout="enhanced", Modality="SEG")[0, 0]
    seg = pydicom.dcmread(path)
    pairs = zip(seg.PerFrameFunctionalGroupsSequence, seg.pixel_array > 1024, strict=True)
    frames, pixels = zip(*(pair for pair in pairs if pair[1].any()), strict=True)
    for frame in frames:
        frame.SegmentIdentificationSequence = [item := Dataset()]
        item.ReferencedSegmentNumber = frame.FrameContentSequence[0].TemporalPositionIndex
    seg.SegmentSequence = [Dataset(), Dataset()]
    for number, name in enumerate(["aorta", "sac"], 1):
        seg.SegmentSequence[number - 1].update({"SegmentNumber": number, "SegmentLabel": name})
    seg.update({"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0, "NumberOfFrames": len(frames)})
    seg.PerFrameFunctionalGroupsSequence = list(frames)
    seg.PixelData = pydicom.pixels.pack_bits(np.array(pixels, np.uint8).ravel())
    seg.save_as(path)
    return path


def test_a_segmentation_is_read_as_labels_and_never_as_a_scan(tmp_path):
    masks = np.zeros((2, 7, 6, 5), int)
    masks[0, 1:3, 1:5, :3] = masks[1, [2, 6], 2, 1:] = 1
    path = write_seg(tmp_path, masks)
    labels = read_labels(path)
    assert is_label_file(path)
    assert [label.name for label in labels.legend.values()] == ["aorta", "sac"]
    on_scan = labels.on_grid_of(VolumeSequence(masks[:1], AFFINE)).volumes.volume(0)
    np.testing.assert_array_equal(on_scan, np.maximum(masks[0], 2 * masks[1]))
    with pytest.raises(FileError, match="holds a DICOM segmentation"):
        read_volumes(path)
