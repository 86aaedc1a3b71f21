"""Time and memory from a full-size gated scan to its first slice, and to its ring table.

    python -m benchmarks.scans [PART_OF_A_ROW'S_NAME ...]

The scan is synthetic: a bifurcated graft in a whole body, 10 phases of 512 × 512 × 400. It is
written to the temporary directory once (3 GB, 90 seconds) and kept there. Each row runs in a fresh
process, after its imports, with the files in the page cache and Numba's code compiled.
"""

import multiprocessing
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

import numpy as np

import napari_shapemaps as sm

FOLDER = Path(gettempdir(), "shapemaps-benchmark-scans")
PHASES, SHAPE = 10, (400, 512, 512)
FILES = ("scan.nii.gz", "scan.seq.nrrd")
"""Of the first two phases."""


def like_a_scanner(image, phase, z):
    """Real headers have some 300 elements, and a few of them vary in length."""
    from pydicom.dataelem import RawDataElement
    from pydicom.tag import Tag

    for group in (0x0009, 0x0019, 0x0043):
        for element in range(0x1000, 0x1000 + 90):
            tag = Tag(group, element)
            image[tag] = RawDataElement(tag, "LO", 8, b"constant", 0, False, True)
    image.SliceLocation, image.XRayTubeCurrent = f"{-100 + z * 0.8:g}", 50 + 7 * z % 400
    image.AcquisitionTime, image.ContentTime = f"1200{z / 50:06.3f}", f"1203{z / 40:06.3f}"
    image.add_new("PixelPaddingValue", "US", 0)


def prepare():
    from napari_shapemaps.samples import Patient, Scanner, device_phantom
    from tests.dicom_sets import write_scan

    if (FOLDER / FILES[-1]).exists():
        return
    scanner = Scanner(PHASES, (0.7, 0.7, 0.8), field="body", margin=(85, 85))
    scan = device_phantom(Patient(), scanner).volumes
    for phase in range(PHASES):
        body = scan.volume(phase)[tuple(map(slice, SHAPE))]
        around = [(0, size - own) for size, own in zip(SHAPE, body.shape, strict=True)]
        voxels = np.pad(body, around, constant_values=-1000)[None]
        settings = {"series": 5 + phase, "percents": [10 * phase], "edit": like_a_scanner}
        write_scan(FOLDER / "dicom", voxels, scan.affine, **settings)
    scan = sm.read_volumes(FOLDER / "dicom")
    for name in FILES:
        sm.write_volumes(replace(scan, voxels=scan.voxels[:2], phases=()), FOLDER / name)


def ours_ring_table(path):
    volumes = sm.read_volumes(path)
    return f"{len(sm.measure_device(volumes, sm.find_device(volumes)).rings)} rings"


def ours_first_slice(path):
    np.asarray(sm.read_volumes(path).voxels[0, SHAPE[0] // 2])


def ours_first_phase(path):
    sm.read_volumes(path).volume(0)


def ours_a_box_from_each_phase(path):
    for phase in sm.read_volumes(path).voxels:
        np.asarray(phase[90:310, 150:290, 190:330])


def ours_every_phase(path):
    volumes = sm.read_volumes(path)
    for phase in range(volumes.n_phases):
        volumes.volume(phase)


def bytes_of_every_file(path):
    """The machine's limit, with nothing to find or decode."""
    for file in path.iterdir():
        file.read_bytes()


def pydicom_headers(path):
    """The least that finds the phases and orders the slices."""
    import pydicom

    tags = ["ImagePositionPatient", "NominalPercentageOfCardiacPhase"]
    for file in path.iterdir():
        pydicom.dcmread(file, stop_before_pixels=True, specific_tags=tags)


def simpleitk_every_phase(path):
    """One phase at a time, as we read them. It is told each phase's files, and their order."""
    import SimpleITK

    if path.is_file():
        SimpleITK.ReadImage(path)
    for phase in range(PHASES * path.is_dir()):
        SimpleITK.ReadImage(SLICE_FILES[phase])


def nibabel_first_phase(path):
    import nibabel

    nibabel.load(path).dataobj[..., 0]


SLICE_FILES = []
OURS = [ours_first_slice, ours_first_phase, ours_every_phase]
ROWS = {
    "dicom": [
        bytes_of_every_file,
        *OURS,
        ours_a_box_from_each_phase,
        pydicom_headers,
        simpleitk_every_phase,
        ours_ring_table,
    ],
    FILES[0]: [*OURS, nibabel_first_phase, simpleitk_every_phase],
    FILES[1]: [*OURS[::2], simpleitk_every_phase],
}


def warm_up(job):
    """Finish the imports, and load or compile the kernels on a small scan."""
    import dask.array
    import nibabel  # noqa: F401
    import nrrd  # noqa: F401
    import pydicom  # noqa: F401

    dask.array.ones(1).compute()
    if job is simpleitk_every_phase:
        import SimpleITK  # noqa: F401

        names = random.Random(0).sample(range(SHAPE[0]), SHAPE[0])  # as `write_scan` shuffles them
        SLICE_FILES[:] = [[f"{FOLDER}/dicom/IM{5 + p}_{n}" for n in names] for p in range(PHASES)]
    if job is ours_ring_table:
        from napari_shapemaps.samples import Patient, Scanner, device_phantom

        small = device_phantom(Patient("tube", rings=3), Scanner(phases=6, field="device")).volumes
        sm.measure_device(small, sm.find_device(small))


def measure(job, path):
    warm_up(job)
    wall, cpu = time.perf_counter(), time.process_time()
    remark = job(path) or ""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return time.perf_counter() - wall, time.process_time() - cpu, peak, remark


def in_fresh_process(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def main(wanted):
    in_fresh_process(prepare)
    print(f"{'scan':15}{'job':28}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    times = {}
    for name, jobs in ROWS.items():
        for job in jobs:
            row = f"{name:15}{job.__name__.replace('_', ' '):28}"
            if any(part in " ".join(row.split()) for part in wanted or [""]):
                times[name, job], cpu, peak, remark = in_fresh_process(measure, job, FOLDER / name)
                print(f"{row}{times[name, job]:8.2f}{cpu:8.2f}{peak:9.0f}  {remark}", flush=True)
    ours, theirs = (times.get(("dicom", job)) for job in (ours_ring_table, simpleitk_every_phase))
    if ours and theirs:
        print(f"The ring table takes {ours / theirs:.2f} times as long as SimpleITK's reading.")


if __name__ == "__main__":
    main(sys.argv[1:])
