"""Small synthetic DICOM scans, laid out as scanners and archives do.

    write_scan(folder, voxels, layout="series per phase", clue="siemens")

Every file carries made-up identifiers that contain `SECRET` or are among `IDENTIFIERS`.
"""

import random
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import format_number_as_ds

SECRET = "Quillfeather"
IDENTIFIERS = (SECRET, "8675309", "19370412", "20190521", "1.2.826.0.1")
AFFINE = np.array([[0.5, 0, 0, -20], [0, 0.75, 0, -130], [0, 0, 1.25, 400], [0, 0, 0, 1]])
LAYOUTS = ("series per phase", "one series", "enhanced", "enhanced per phase", "series per slice")


def _private(group, creator, element, vr, text):
    def write(image, percent):
        image.private_block(group, creator, create=True).add_new(element, vr, text(percent))

    return write


def _public(keyword, value):
    return lambda image, percent: setattr(image, keyword, value(percent))


CLUES = {
    "ge": _public("NominalPercentageOfCardiacPhase", float),
    "siemens": _public("ScanOptions", lambda p: [f"TP{p}PC0965", "RSER000001", "OSCRATEMIN060BPM"]),
    "canon": _private(0x7005, "TOSHIBA_MEC_CT3", 0x04, "SH", "{}%".format),
    "canon time": _private(0x7005, "TOSHIBA_MEC_CT3", 0x05, "SH", lambda p: f"{p * 9}ms"),
    "philips": _private(0x01F1, "ELSCINT1", 0x41, "LO", "{:.1f}%".format),
    "description": _public("SeriesDescription", lambda p: f"{SECRET} 0.75 Bv40 {p} %"),
    "comments": _public("ImageComments", lambda p: f"{p}%, 62 bpm, {SECRET}"),
    "trigger": _public("TriggerTime", lambda p: p * 9),
    "temporal": _public("TemporalPositionIdentifier", lambda p: p + 1),
    "none": _public("SeriesDescription", lambda p: f"{SECRET} 0 - 90 %"),
}


def random_voxels(shape=(3, 4, 6, 5), seed=0):
    return np.random.default_rng(seed).integers(-1024, 3072, shape, dtype=np.int16)


def write_scan(
    folder,
    voxels,
    affine=AFFINE,
    *,
    layout="series per phase",
    clue="ge",
    percents=None,
    series=5,
    study="first",
    syntax=uid.ExplicitVRLittleEndian,
    edit=lambda image, phase, z: None,
    **fields,
):
    """Write (phase, z, y, x) Hounsfield units under shuffled names without a suffix.

    Returns the path of each (phase, z). `fields` are set in every image, then `edit` is called.
    """
    n_phases, depth = voxels.shape[:2]
    percents = percents or [100 * phase // n_phases for phase in range(n_phases)]
    files = {}
    for phase, z in np.ndindex(n_phases, depth):
        number = series + {LAYOUTS[0]: phase, LAYOUTS[4]: z}.get(layout, 0)
        image = _image(np.asarray(voxels[phase, z]), affine, z, number, study)
        image.InstanceNumber = phase * depth + depth - z
        CLUES[clue](image, percents[phase])
        image.update(fields)
        edit(image, phase, z)
        key = {"enhanced": 0, "enhanced per phase": phase}.get(layout, (phase, z))
        files.setdefault(key, {})[phase, z] = image
    Path(folder).mkdir(parents=True, exist_ok=True)
    names, paths = random.Random(0).sample(range(len(files)), len(files)), {}
    for name, frames in zip(names, files.values(), strict=True):
        path = Path(folder, f"IM{series}_{name}")
        first, *_ = frames.values()
        _save(_enhanced(frames) if layout.startswith("enhanced") else first, path, syntax)
        paths |= dict.fromkeys(frames, path)
    return paths


def _image(pixels, affine, z, series, study):
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    image = Dataset()
    image.SOPClassUID, image.SOPInstanceUID = uid.CTImageStorage, uid.generate_uid()
    image.StudyInstanceUID = uid.generate_uid(entropy_srcs=[study])
    image.FrameOfReferenceUID = uid.generate_uid(entropy_srcs=[study, "space"])
    image.SeriesInstanceUID = uid.generate_uid(entropy_srcs=[study, str(series)])
    image.PatientName, image.PatientID = f"{SECRET}^Ada", "8675309"
    image.PatientBirthDate, image.StudyDate = "19370412", "20190521"
    image.Modality, image.ImageType = "CT", ["ORIGINAL", "PRIMARY", "AXIAL"]
    image.SeriesNumber, image.SeriesDescription = series, f"Aorta {SECRET}"
    image.ImagePositionPatient = _decimals(affine[:3, 3] + z * affine[:3, 2])
    image.ImageOrientationPatient = _decimals((affine[:3, :2] / spacing[:2]).T.ravel())
    image.PixelSpacing, image.SliceThickness = _decimals(spacing[1::-1]), 2
    image.RescaleSlope, image.RescaleIntercept = 1, -1024
    image.Rows, image.Columns = pixels.shape
    image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
    image.BitsAllocated, image.BitsStored, image.HighBit = 16, 16, 15
    image.PixelRepresentation = 0
    image.PixelData = (pixels.clip(min=-1024).round().astype(int) + 1024).astype("<u2").tobytes()
    return image


def _decimals(values):
    return [format_number_as_ds(round(float(value), 6)) for value in values]


def _enhanced(frames):
    """One object for all frames, which are stored out of order."""
    shuffled = random.Random(1).sample(list(frames.items()), len(frames))
    whole = Dataset(dict(shuffled[0][1].items()))
    whole.SOPClassUID, whole.NumberOfFrames = uid.EnhancedCTImageStorage, len(frames)
    whole.PixelData = b"".join(image.PixelData for _, image in shuffled)
    shared = {
        "PlaneOrientationSequence": ["ImageOrientationPatient"],
        "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
    }
    own = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
        "CardiacSynchronizationSequence": ["NominalPercentageOfCardiacPhase"],
        "FrameContentSequence": ["TemporalPositionIndex"],
    }
    for (phase, _), image in shuffled:
        image.TemporalPositionIndex = phase + 1
    whole.SharedFunctionalGroupsSequence = [_groups(shuffled[0][1], shared)]
    whole.PerFrameFunctionalGroupsSequence = [_groups(image, own) for _, image in shuffled]
    for keywords in (shared | own).values():
        for keyword in keywords:
            whole.pop(keyword, None)
    return whole


def _groups(image, sequences):
    item = Dataset()
    for sequence, keywords in sequences.items():
        group = Dataset({image[each].tag: image[each] for each in keywords if each in image})
        setattr(item, sequence, [group])
    return item


def _save(image, path, syntax):
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = (
        uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
    )
    if syntax == uid.RLELossless:
        image.compress(syntax, encoding_plugin="pydicom")
    elif syntax == uid.ExplicitVRBigEndian:
        image.PixelData = np.frombuffer(image.PixelData, "<u2").byteswap().tobytes()
    image.save_as(path, enforce_file_format=True)
    if syntax.is_compressed and syntax != uid.RLELossless:
        _compress(path, syntax)


def _compress(path, syntax):
    import gdcm

    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(str(syntax))))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
