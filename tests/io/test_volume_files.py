import gzip
import pickle
import tracemalloc
import zlib
from contextlib import suppress

import dask.array as da
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from napari_shapemaps.errors import Cancelled, ChoiceNeeded, FileError, InputError
from napari_shapemaps.io import is_volume_file, read_volumes, scan_files, write_volumes
from napari_shapemaps.io.volume_formats import slabs, streams
from napari_shapemaps.volumes import ASSUMED_ORIENTATION, VolumeSequence
from tests.dicom_sets import AFFINE, SECRET, random_voxels, write_scan

VOXELS = random_voxels()
OBLIQUE = AFFINE.copy()
OBLIQUE[:3] = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() @ AFFINE[:3]
RAS = np.diag([-1, -1, 1, 1])
WRITTEN = [".nii", ".nii.gz", ".nrrd", ".seq.nrrd"]


def assert_reads(source, voxels=VOXELS, affine=OBLIQUE, **options):
    volumes = read_volumes(source, **options)
    again = read_volumes(volumes.paths, **volumes.read_options)
    for lazy in volumes.voxels, again.voxels, pickle.loads(pickle.dumps(volumes.voxels)):
        np.testing.assert_array_equal(lazy, voxels)
    np.testing.assert_allclose(volumes.affine, affine, atol=1e-4)
    assert SECRET not in str([volumes.phases, volumes.phase_source, volumes.notes])
    return volumes


def write_with_itk(path, volume, affine=OBLIQUE, compress=False):
    image, spacing = sitk.GetImageFromArray(volume), np.linalg.norm(affine[:3, :3], axis=0)
    image.SetSpacing(spacing)
    image.SetOrigin(affine[:3, 3])
    image.SetDirection((affine[:3, :3] / spacing).ravel())
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path, compress)
    return path


def write_nrrd(path, axis=3, **fields):
    directions = np.insert(OBLIQUE[:3, :3].T, axis, np.nan, axis=0)
    header = {"space": "LPS", "space directions": directions, "space origin": OBLIQUE[:3, 3]}
    nrrd.write(str(path), np.moveaxis(VOXELS.T, 3, axis), header | fields)
    return path


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
def test_files_from_itk(tmp_path, suffix, compress):
    path = write_with_itk(tmp_path / f"ct{suffix}", VOXELS[0], compress=compress)
    assert set(scan_files(path)) == set(tmp_path.iterdir())
    path = path.rename(path.with_name(path.name.upper()))
    assert is_volume_file(path)
    assert assert_reads(path, VOXELS[:1]).voxels.dtype == np.int16


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha"])
def test_four_dimensions_from_itk(tmp_path, suffix):
    phases = [sitk.ReadImage(write_with_itk(tmp_path / "one.mha", volume)) for volume in VOXELS]
    sitk.WriteImage(sitk.JoinSeries(phases), tmp_path / f"ct{suffix}")
    assert assert_reads(tmp_path / f"ct{suffix}").phase_source == "the order within the file"


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_scaling_units_and_byte_order(tmp_path, kind):
    in_metres = np.diag([1e-3, 1e-3, 1e-3, 1]) @ RAS @ OBLIQUE
    image = kind(VOXELS.T, in_metres, kind.header_class(endianness=">"), dtype=np.int16)
    image.header.set_slope_inter(0.5, -7)
    image.header.set_xyzt_units("meter")
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", SECRET.encode()))
    image.to_filename(tmp_path / "ct.nii.gz")
    assert_reads(tmp_path / "ct.nii.gz", VOXELS * 0.5 - 7)


def test_nifti_prefers_the_sform_and_says_when_it_has_no_orientation(tmp_path):
    image = nibabel.Nifti1Image(VOXELS.T, None)
    image.header.set_zooms((2, 3, 4, 1))
    image.to_filename(tmp_path / "ct.nii")
    assert (
        "no orientation" in assert_reads(tmp_path / "ct.nii", affine=np.diag([2, 3, 4, 1])).notes[0]
    )
    image.set_qform(np.eye(4), 1)
    image.set_sform(RAS @ OBLIQUE, 2)
    image.to_filename(tmp_path / "ct.nii")
    assert_reads(tmp_path / "ct.nii")


def test_gzip_in_several_members_or_unpacked_by_a_browser(tmp_path):
    write_volumes(VolumeSequence(VOXELS, OBLIQUE), tmp_path / "ct.nii")
    data, path = (tmp_path / "ct.nii").read_bytes(), tmp_path / "ct.nii.gz"
    for content in data, gzip.compress(data[:600]) + gzip.compress(data[600:]):
        path.write_bytes(content)
        assert_reads(path)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
@pytest.mark.parametrize("axis", [0, 1, 3])
def test_sequences_with_the_list_on_any_axis(tmp_path, axis, encoding):
    fields = {"encoding": encoding, f"axis {axis} index values": "0 12.5 end%20systole"}
    volumes = assert_reads(write_nrrd(tmp_path / "ct.seq.nrrd", axis, **fields))
    assert volumes.phases == ("0", "12.5", "end systole")


@pytest.mark.parametrize("values", [f"{SECRET} b c", "20190521 20190522 20190523", "1 2"])
def test_index_values_that_may_identify_or_do_not_fit_are_dropped(tmp_path, values):
    path = write_nrrd(tmp_path / "ct.seq.nrrd", **{"axis 3 index values": values})
    assert assert_reads(path).phases == ("1", "2", "3")


def test_nrrd_in_ras(tmp_path):
    assert_reads(write_nrrd(tmp_path / "ct.nrrd", space="RAS"), affine=RAS @ OBLIQUE)


def test_frames_of_a_plane(tmp_path):
    frames, directions = VOXELS[0], [[2, 0], [0, 3], [np.nan, np.nan]]
    header = {"space dimension": 2, "space directions": directions, "space origin": [0, 0]}
    nrrd.write(str(tmp_path / "cine.nrrd"), frames.T, header)
    write_with_itk(tmp_path / "cine.igs.mha", frames, np.diag([2.0, 3, 9, 1]))
    for path in tmp_path.iterdir():
        assert_reads(path, frames[:, None], np.diag([2, 3, 1, 1]))


def test_layers_of_a_segmentation_are_not_phases(tmp_path):
    path = write_nrrd(tmp_path / "parts.seg.nrrd", 0, Segment0_ID="ribs")
    with pytest.raises(ChoiceNeeded, match="Which layer"):
        read_volumes(path)
    assert_reads(path, VOXELS[1:2], layer="2")


@pytest.mark.parametrize("suffix", [".nii", ".nrrd", ".mha"])
def test_colours_are_refused(tmp_path, suffix):
    colours = sitk.GetImageFromArray(np.zeros((4, 5, 6, 3), np.uint8))
    sitk.WriteImage(colours, tmp_path / f"photo{suffix}")
    if suffix == ".nrrd":
        write_nrrd(tmp_path / "photo.nrrd", 0, kinds=["RGB-color", "domain", "domain", "domain"])
    with pytest.raises(FileError, match="grey value"):
        read_volumes(tmp_path / f"photo{suffix}")


@pytest.mark.parametrize("pattern", ["{}_7_{}%.nii.gz", "{}/phase{}%/ct.mha", "{} {}%.nrrd"])
def test_a_file_for_each_phase(tmp_path, pattern):
    paths = [
        write_with_itk(tmp_path / pattern.format(SECRET, percent), volume)
        for percent, volume in zip((5, 10, 100), VOXELS, strict=True)
    ]
    assert assert_reads(paths[::-1]).phases == ("5%", "10%", "100%")
    write_with_itk(tmp_path / "mask.nii", VOXELS[0] * 0)
    (tmp_path / "._resource_fork.nii").write_text("not a volume")
    assert is_volume_file(tmp_path)
    notes = assert_reads(tmp_path).notes
    assert "missing between 10% and 100%" in notes[0]
    assert "Set aside" in notes[1]


def test_decimal_percentages_are_in_order(tmp_path):
    for name, volume in zip(("12%", "12.25%", "12.5%"), VOXELS, strict=True):
        write_with_itk(tmp_path / f"ct_{name}.nii", volume)
    assert assert_reads(tmp_path).phases == ("12%", "12.25%", "12.5%")


def test_long_numbers_in_names_do_not_become_phases(tmp_path):
    for number, volume in enumerate(VOXELS):
        write_with_itk(tmp_path / f"ct_{20190521 + number}.nii", volume)
    assert assert_reads(tmp_path).phases == ("1", "2", "3")


def test_unnumbered_files_are_phases_only_on_request(tmp_path):
    write_with_itk(tmp_path / f"{SECRET} diastole.nii", VOXELS[0])
    write_with_itk(tmp_path / f"{SECRET} systole.nii", VOXELS[1])
    with pytest.raises(ChoiceNeeded) as asked:
        read_volumes(tmp_path)
    assert SECRET not in str(asked.value.choices)
    assert_reads(tmp_path, VOXELS[1:2], scan="2")
    assert_reads(tmp_path, VOXELS[:2], scan="3")


@pytest.mark.parametrize(
    ("volume", "affine", "cause"), [(VOXELS[1, 1:], OBLIQUE, "size"), (VOXELS[1], AFFINE, "place")]
)
def test_phases_on_different_grids_are_refused(tmp_path, volume, affine, cause):
    write_with_itk(tmp_path / "p1.nii", VOXELS[0])
    write_with_itk(tmp_path / "p2.nii", volume, affine)
    with pytest.raises(FileError, match=f"p2.nii: differs in {cause} from p1.nii"):
        read_volumes(tmp_path)


def test_results_beside_dicom_do_not_change_what_opens(tmp_path):
    write_scan(tmp_path, VOXELS, OBLIQUE)
    write_volumes(VolumeSequence(VOXELS * 0), tmp_path / "results" / "labels.nii.gz")
    assert_reads(tmp_path)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
@pytest.mark.parametrize("kept", [-20, 100, 0])
def test_a_file_cut_short_is_named_on_opening(tmp_path, suffix, compress, kept):
    path = write_with_itk(tmp_path / f"ct{suffix}", VOXELS[0], compress=compress)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(FileError, match=rf"^ct{suffix}: .*xport it again"):
        read_volumes(path)


def test_a_wrong_checksum_is_noticed(tmp_path):
    path = tmp_path / "ct.nii.gz"
    write_volumes(VolumeSequence(VOXELS), path)
    data = bytearray(path.read_bytes())
    data[-6] ^= 1
    path.write_bytes(data)
    with pytest.raises(FileError, match=r"damaged|not a readable"):
        read_volumes(path).volume(2)


def test_a_replaced_file_is_never_read_with_the_old_header(tmp_path):
    volumes = read_volumes(write_with_itk(tmp_path / "ct.nii", VOXELS[0]))
    write_volumes(VolumeSequence(VOXELS), tmp_path / "ct.nii")
    with pytest.raises(FileError, match="has changed on disk"):
        volumes.volume(0)


def test_bad_sources(tmp_path):
    huge = "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nencoding: gzip\n\n"
    (tmp_path / "huge.nrrd").write_text(huge)
    (tmp_path / "notes.txt").write_text("1 2 3")
    (tmp_path / "empty").mkdir()
    write_with_itk(tmp_path / "ct.mhd", VOXELS[0]).with_suffix(".raw").unlink()
    causes = {
        "huge.nrrd": "limits are 8 GB",
        "notes.txt": "holds no scan",
        "empty": "holds no scan",
        "absent.nii": "does not exist",
        "ct.mhd": "keeps its voxels in ct.raw",
    }
    for name, cause in causes.items():
        assert is_volume_file(tmp_path / name) == (name in ("huge.nrrd", "ct.mhd"))
        with pytest.raises(FileError, match=cause):
            read_volumes(tmp_path / name)
    with pytest.raises(InputError, match="no option series"):
        read_volumes(tmp_path, series="1")


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), max_size=8), st.sampled_from([0, 3])
)
def test_compressed_slices_in_any_order(tmp_path_factory, places, axis):
    path = write_nrrd(tmp_path_factory.mktemp("gzip") / "ct.nrrd", axis)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(slabs, "SLAB_BYTES", 1)
        patch.setattr(slabs, "CACHE_BYTES", 1)
        patch.setattr(streams, "_BETWEEN_STOPS", 50)
        voxels = read_volumes(path).voxels
        for place in places:
            np.testing.assert_array_equal(voxels[place], VOXELS[place])


@pytest.mark.parametrize("suffix", WRITTEN)
def test_memory_stays_near_one_phase(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(slabs, "CACHE_BYTES", 1)
    lazy = da.ones((20, 16, 256, 256), chunks=(1, -1, -1, -1), dtype=np.int16)
    write_volumes(VolumeSequence(lazy[:1]), tmp_path / f"ct{suffix}")
    tracemalloc.start()
    write_volumes(VolumeSequence(lazy), tmp_path / f"ct{suffix}")
    volumes = read_volumes(tmp_path / f"ct{suffix}")
    assert all(volumes.volume(phase).min() == 1 for phase in range(20))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < lazy.nbytes / 2


@pytest.mark.parametrize("suffix", WRITTEN)
@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "i8", "f2", "f4", "f8"])
def test_round_trip(tmp_path, suffix, dtype):
    mirrored = OBLIQUE @ np.diag([1, -1, 1, 1])
    for voxels in VOXELS.astype(dtype), VOXELS[:1].astype(dtype):
        volumes = VolumeSequence(voxels, mirrored, ["0%", "12.5%", "80 ms"][: len(voxels)])
        write_volumes(volumes, tmp_path / f"ct{suffix}")
        phases = assert_reads(tmp_path / f"ct{suffix}", voxels, mirrored).phases
        assert phases == volumes.phases or "nii" in suffix or len(voxels) == 1


@pytest.mark.parametrize("suffix", WRITTEN)
@pytest.mark.parametrize("n_phases", [1, 2])
@pytest.mark.parametrize("tilt", [0, 0.9, -0.4])
def test_what_is_written_lands_on_the_source_in_itk(tmp_path, suffix, n_phases, tilt):
    affine = OBLIQUE @ [[1, 0, 0, 0], [0, 1, tilt, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    labels = np.arange(1, 1 + n_phases * 9 * 6 * 5, dtype=np.int16).reshape(n_phases, 9, 6, 5)
    volumes = VolumeSequence(labels, affine)
    write_volumes(volumes, tmp_path / f"labels{suffix}")
    image = sitk.ReadImage(tmp_path / f"labels{suffix}")
    for index in np.ndindex(5, 6, 9):
        point = [*volumes.to_world(index), n_phases - 1][: image.GetDimension()]
        found = np.ravel(image[image.TransformPhysicalPointToIndex(point)])[-1]
        assert found == labels[-1][index[::-1]]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def cancel(done, step):
        raise Cancelled

    path = write_with_itk(tmp_path / "ct.nii.gz", VOXELS[0])
    with pytest.raises(Cancelled):
        write_volumes(VolumeSequence(VOXELS), path, progress=cancel)
    with pytest.raises(FileError, match=r"Use \.nii"):
        write_volumes(VolumeSequence(VOXELS), tmp_path / "ct.png")
    assert list(tmp_path.iterdir()) == [path]
    assert_reads(path, VOXELS[:1])


@pytest.mark.parametrize("n_phases", [1, 3])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("save", "name"), [(np.save, "ct.npy"), (np.savez_compressed, "ct.npz")])
def test_bare_arrays(tmp_path, save, name, order, n_phases):
    voxels = random_voxels((n_phases, 5, 6, 7))
    save(tmp_path / name, np.asarray(voxels.squeeze(), ">i2", order=order))
    bare = assert_reads(tmp_path / name, voxels, np.eye(4))
    assert (bare.units, "no voxel size" in bare.notes[0]) == ("px", True)
    sized = assert_reads(tmp_path, voxels, np.diag([0.8, 0.7, 2, 1]), voxel_size="0.8, 0.7, 2")
    assert (sized.units, list(sized.notes)) == ("mm", [ASSUMED_ORIENTATION])
    with pytest.raises(FileError, match="cannot have the voxel_size"):
        read_volumes(tmp_path, voxel_size="0,8")


def test_which_arrays_are_scans(tmp_path):
    volume, path = np.ones((5, 6, 7)), tmp_path / "a.npz"
    for arrays in (
        {"coords": np.ones((8, 20, 3)), "affinity": volume},
        {"points": np.ones((20, 3, 8))},
        {"photo": np.ones((20, 20, 4))},
        {"movie": np.ones((9, 20, 20, 3))},
        {"pickled": volume.astype(object)},
    ):
        np.savez(path, **arrays)
        assert not is_volume_file(path)
    np.savez(path, **{SECRET: volume, "later": 2 * volume, "direction": np.eye(3)})
    with pytest.raises(ChoiceNeeded, match="several volumes") as asked:
        read_volumes(path)
    assert SECRET not in str(asked.value.choices)
    assert_reads(path, 2 * volume[None], np.eye(4), volume="2")


@pytest.mark.parametrize("suffix", WRITTEN)
def test_part_of_a_cycle_stays_one(tmp_path, suffix):
    for ordering in "cycle", "sequence":
        write_volumes(VolumeSequence(VOXELS, ordering=ordering), tmp_path / f"ct{suffix}")
        assert read_volumes(tmp_path / f"ct{suffix}").ordering == ordering


def test_vectors_are_no_phases(tmp_path):
    field = np.moveaxis(VOXELS, 0, -1)
    sitk.WriteImage(sitk.GetImageFromArray(field, isVector=True), tmp_path / "field.nrrd")
    nrrd.write(str(tmp_path / "bare.nrrd"), np.zeros((3, 20, 20, 5), "u1"))
    image = nibabel.Nifti1Image(VOXELS.T, np.eye(4))
    image.header.set_intent("displacement vector")
    image.to_filename(tmp_path / "field.nii")
    for path in tmp_path.iterdir():
        with pytest.raises(FileError, match="colours or vectors"):
            read_volumes(path)
    assert_reads(tmp_path / "field.nrrd", affine=np.eye(4), components="phases")


@pytest.mark.parametrize(
    "fields",
    [
        {"axis 0 index values": "40 50 60", "units": ["%", "", "", ""]},
        {
            "MultiVolume.FrameLabels": "40.0,50.0,60.0",
            "MultiVolume.FrameIdentifyingDICOMTagUnits": "%",
        },
    ],
)
def test_slicers_phase_names_and_their_unit(tmp_path, fields):
    path = write_nrrd(tmp_path / "ct.nrrd", 0, kinds=["vector", *["domain"] * 3], **fields)
    volumes = assert_reads(path)
    assert (volumes.phases, volumes.ordering) == (("40%", "50%", "60%"), "sequence")


@pytest.mark.parametrize("code", ["scanner", "aligned", "mni"])
@pytest.mark.parametrize("change", [np.diag([-1, 1, 1, 1]), np.eye(4) + 5 * np.eye(4, k=3)])
def test_of_two_nifti_geometries_the_one_that_itk_takes(tmp_path, code, change):
    image, path = nibabel.Nifti1Image(VOXELS[0].T, None), tmp_path / "ct.nii"
    image.set_qform(RAS @ OBLIQUE, "scanner")
    image.set_sform(RAS @ change @ OBLIQUE, code)
    image.to_filename(path)
    volumes = read_volumes(path)
    corner = sitk.ReadImage(path).TransformIndexToPhysicalPoint([4, 5, 3])
    np.testing.assert_allclose(volumes.to_world([4, 5, 3]), corner, atol=1e-3)
    assert "elsewhere" in volumes.notes[0]
    assert not assert_reads(path, VOXELS[:1], geometry="qform").notes
    assert not assert_reads(path, VOXELS[:1], change @ OBLIQUE, geometry="sform").notes


def test_a_qform_that_lacks_only_the_shear_is_no_conflict(tmp_path):
    tilted = OBLIQUE @ [[1, 0, 0, 0], [0, 1, 0.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    image = nibabel.Nifti1Image(VOXELS.T, RAS @ tilted)
    image.set_qform(RAS @ tilted, "scanner")
    image.to_filename(tmp_path / "ct.nii")
    assert not assert_reads(tmp_path / "ct.nii", affine=tilted).notes


def test_an_sform_of_directions_only_takes_the_voxel_size(tmp_path):
    image, sizes = nibabel.Nifti1Image(VOXELS[0].T, None), [0.5, 0.75, 1.25]
    image.header.set_sform(RAS @ OBLIQUE / [*sizes, 1], "scanner")
    image.header.set_zooms(sizes)
    image.to_filename(tmp_path / "ct.nii")
    assert "directions only" in assert_reads(tmp_path / "ct.nii", VOXELS[:1]).notes[0]


@pytest.mark.parametrize(
    ("names", "phases"),
    [
        (["0% In", "50% In", "50% Ex"], ("0% in", "50% in", "50% ex")),
        (["90ms", "180ms", "270ms"], ("90 ms", "180 ms", "270 ms")),
    ],
)
def test_phase_files_named_by_breath_or_time(tmp_path, names, phases):
    for name, volume in zip(names, VOXELS, strict=True):
        write_with_itk(tmp_path / f"ct {name}.nii.gz", volume)
    assert assert_reads(tmp_path).phases == phases


def test_labels_beside_a_scan_are_not_taken_for_it(tmp_path):
    write_with_itk(tmp_path / "ct.nii", VOXELS[0])
    write_volumes(VolumeSequence(VOXELS > 0), tmp_path / "mask.nii")
    assert "labels" in assert_reads(tmp_path, VOXELS[:1]).notes[0]


def test_metaimage_in_its_rarer_forms(tmp_path):
    header = "ObjectType = Image\nNDims = 3\nDimSize = 5 6 4\nElementType = MET_SHORT\n"
    for z, plane in enumerate(VOXELS[0]):
        plane.tofile(tmp_path / f"slice{z}.raw")
    swapped = VOXELS[0].astype(">i2").tobytes()
    (tmp_path / "skip.raw").write_bytes(b"junk" + swapped)
    (tmp_path / "all.z").write_bytes(zlib.compress(swapped))
    for ending in (
        "ElementDataFile = LIST\n" + "".join(f"slice{z}.raw\n" for z in range(4)),
        "ElementDataFile = slice%d.raw 0 3 1\n",
        "BinaryDataByteOrderMSB = True\nHeaderSize = -1\nElementDataFile = skip.raw\n",
        "ElementByteOrderMSB = True\r\nCompressedData = True\r\nElementDataFile = all.z",
    ):
        (tmp_path / "ct.mhd").write_text(header + ending)
        assert_reads(tmp_path / "ct.mhd", VOXELS[:1], np.eye(4))


def test_damage_in_a_compressed_metaimage_is_noticed(tmp_path):
    path = write_with_itk(tmp_path / "ct.mha", VOXELS[0], compress=True)
    data = bytearray(path.read_bytes())
    data[-30] ^= 1
    path.write_bytes(data)
    with pytest.raises(FileError, match="damaged"):
        read_volumes(path).volume(0)


def test_reconstructions_in_files_are_no_phases(tmp_path):
    for name, volume in zip(("ASIR_30%", "ASIR_50%", "ASIR_70%"), VOXELS, strict=True):
        write_with_itk(tmp_path / f"ct_{name}.nii", volume)
    with pytest.raises(ChoiceNeeded, match="several scans"):
        read_volumes(tmp_path)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_no_changed_byte_of_a_compressed_stream_gives_other_voxels(tmp_path, suffix):
    voxels = np.zeros((2, 8, 30, 30), np.uint8)
    voxels[:, 2:6, 5:20, 9:25] = 3  # long runs, which damage easily makes longer
    write_volumes(VolumeSequence(voxels), path := tmp_path / f"a{suffix}")
    whole = path.read_bytes()
    for place in range(whole.index(b"\x1f\x8b"), len(whole), 3):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        with suppress(FileError):
            assert_reads(path, voxels, np.eye(4))


@pytest.mark.parametrize("suffix", [*WRITTEN, ".mha"])
def test_an_empty_file_is_called_empty(tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").touch()
    with pytest.raises(FileError, match="is empty"):
        read_volumes(path)


@pytest.mark.parametrize(("order", "kind"), [([0, 1, 2], "numeric"), ([0, 2, 1], "text")])
def test_slicer_is_not_told_to_sort_corrected_phases(tmp_path, order, kind):
    write_volumes(VolumeSequence(VOXELS).reordered(order), tmp_path / "ct.seq.nrrd")
    assert nrrd.read_header(str(tmp_path / "ct.seq.nrrd"))["axis 3 index type"] == kind


def test_numbered_visits_are_no_phases(tmp_path):
    for number, volume in enumerate(VOXELS, 1):
        write_volumes(VolumeSequence(volume[None], AFFINE), tmp_path / f"visit{number}.nii")
    with pytest.raises(ChoiceNeeded, match="several scans"):
        read_volumes(tmp_path)
