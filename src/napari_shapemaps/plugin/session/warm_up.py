"""Loading and compiling ahead, while the user is still finding a file or looking at the scan."""

from importlib import import_module
from threading import Event

import dask
import numpy as np

from napari_shapemaps import io, reformat, samples, study
from napari_shapemaps.plugin.layers import ViewOptions, drawing, load_napari
from napari_shapemaps.plugin.session.background import Jobs
from napari_shapemaps.progress import Progress
from napari_shapemaps.volumes import VolumeSequence

DONE = Event()


def load_readers(jobs: Jobs) -> None:
    """Half of the wait for a first slice is imports, most of them by Dask's first computation."""

    def load(_: Progress) -> object:
        for module in ("dask.array", "nibabel", "pydicom"):
            import_module(module)
        dask.compute(dask.delayed(0))
        readers = study.read_study, io.read_volumes
        scan = VolumeSequence(np.zeros((1, 2, 2, 2), np.int16))
        return readers, reformat.resample(scan, reformat.patient_plane("axial", np.zeros(3)))

    load_napari()  # here, since a layer that the user adds would find it half loaded
    jobs.start("Loading", load, lambda _: None)


def compile_analysis(jobs: Jobs) -> None:
    if not DONE.is_set():
        DONE.set()
        jobs.start("Compiling", _analyse_sample, lambda _: None)


def _analyse_sample(progress: Progress) -> None:
    """Analyse a tiny synthetic scan. Later runs find the compiled code in Numba's cache."""
    patient, scanner = samples.Patient("tube", rings=2), samples.Scanner(phases=4, field="device")
    phantom = samples.device_phantom(patient, scanner, progress=progress)
    analysed = study.Study.of(volumes=phantom.volumes, count=40).analysed(progress)
    drawing.prepare(analysed, ViewOptions(), progress)
