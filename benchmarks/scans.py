"""Time and memory to open a large gated scan, beside pydicom, SimpleITK and nibabel.

    python -m benchmarks.scans SCRATCH_FOLDER

Writes a synthetic scan of 10 phases of 512 × 512 × 360 into the folder once (8 GB in all formats).
Each row is the best of three fresh processes, after their imports, with files in the page cache.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask.array
import nibabel
import numpy as np
import pydicom
import SimpleITK

from napari_shapemaps.io import read_volumes, write_volumes
from tests.dicom_sets import write_scan

PHASES, SHAPE = 10, (360, 512, 512)


def like_a_scanner(image, phase, z):
    """Real headers have some 300 elements, and a few of them vary in length."""
    for group in (0x0009, 0x0019, 0x0043):
        block = image.private_block(group, "BENCHMARK", create=True)
        for element in range(90):
            block.add_new(element, "LO", "constant")
    image.SliceLocation, image.XRayTubeCurrent = f"{-100 + z * 0.625:g}", 50 + 7 * z % 400


def prepare(folder):
    if (folder / "scan.seq.nrrd").exists():
        return
    noise = np.random.default_rng(0).normal(40, 15, SHAPE).astype(np.int16)
    noise[:, :100] = noise[:, -100:] = -1000
    for phase in range(PHASES):
        settings = {"series": 5 + phase, "percents": [10 * phase], "edit": like_a_scanner}
        write_scan(folder / "dicom", noise[None] + phase, **settings)
    for name in "scan.nii", "scan.nii.gz", "scan.seq.nrrd":
        write_volumes(read_volumes(folder / "dicom"), folder / name)


def ours_open(path):
    return read_volumes(path)


def ours_first_slice(path):
    return np.asarray(read_volumes(path).voxels[0, 180])


def ours_scrolling_a_phase(path):
    voxels = read_volumes(path).voxels
    for z in range(SHAPE[0]):
        np.asarray(voxels[0, z])


def ours_first_phase(path):
    return read_volumes(path).volume(0)


def ours_every_phase(path):
    volumes = read_volumes(path)
    for phase in range(PHASES):
        volumes.volume(phase)


def pydicom_open(path):
    tags = ["ImagePositionPatient", "NominalPercentageOfCardiacPhase"]
    headers = (
        pydicom.dcmread(f, stop_before_pixels=True, specific_tags=tags) for f in path.iterdir()
    )
    return sorted(
        (each.NominalPercentageOfCardiacPhase, each.ImagePositionPatient[2], each.filename)
        for each in headers
    )


def pydicom_first_phase(path):
    volume = np.empty(SHAPE, np.int16)
    for plane, (*_, file) in zip(volume, pydicom_open(path), strict=False):
        plane[:] = pydicom.pixels.pixel_array(file).view(np.int16) - 1024
    return volume


def simpleitk_first_phase(path):
    if path.is_dir():
        series = SimpleITK.ImageSeriesReader()
        series.SetFileNames(series.GetGDCMSeriesFileNames(str(path)))
        return SimpleITK.GetArrayViewFromImage(series.Execute()).shape
    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(str(path))
    if ".nii" in path.name:
        reader.SetExtractSize([*SHAPE[::-1], 1])
    return SimpleITK.GetArrayViewFromImage(reader.Execute()).shape


def nibabel_first_phase(path):
    return nibabel.load(path).dataobj[..., 0]


def bytes_of_one_phase(path):
    """The machine's limit: reading one phase's files, with nothing to find or decode."""
    return [file.read_bytes() for file in path.glob("IM5_*")]


OURS = [ours_open, ours_first_slice, ours_scrolling_a_phase, ours_first_phase, ours_every_phase]
ROWS = {
    "dicom": [*OURS, bytes_of_one_phase, pydicom_open, pydicom_first_phase, simpleitk_first_phase],
    "scan.nii": [ours_first_slice, ours_first_phase, nibabel_first_phase, simpleitk_first_phase],
    "scan.nii.gz": [*OURS[1:], nibabel_first_phase, simpleitk_first_phase],
    "scan.seq.nrrd": [ours_first_slice, ours_first_phase, simpleitk_first_phase],
}


def measure(job, path):
    dask.array.ones(1).compute()  # Dask finishes its imports on first use
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    wall, cpu = time.perf_counter(), time.process_time()
    job(path)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.perf_counter() - wall, time.process_time() - cpu, grown / 1024


def in_fresh_process(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    in_fresh_process(prepare, scratch)
    print(f"{'scan':15}{'job':25}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    for name, jobs in ROWS.items():
        for each in jobs:
            runs = [in_fresh_process(measure, each, scratch / name) for _ in range(3)]
            wall, cpu, memory = np.min(runs, axis=0)
            print(
                f"{name:15}{each.__name__.replace('_', ' '):25}{wall:8.2f}{cpu:8.2f}{memory:9.0f}"
            )
