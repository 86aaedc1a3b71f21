"""Compiling the inner loops while the user is still looking at the scan."""

from threading import Event

from napari_shapemaps import samples
from napari_shapemaps.plugin.layers import ViewOptions, drawing
from napari_shapemaps.plugin.session.background import Jobs
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study

DONE = Event()


def rehearse_once(jobs: Jobs) -> None:
    if not DONE.is_set():
        DONE.set()
        jobs.start("Compiling", _rehearse, lambda _: None)


def _rehearse(progress: Progress) -> None:
    """Analyse a tiny synthetic scan. Later runs find the compiled code in Numba's cache."""
    patient, scanner = samples.Patient("tube", rings=2), samples.Scanner(phases=4, field="device")
    phantom = samples.device_phantom(patient, scanner, progress=progress)
    study = Study.of(volumes=phantom.volumes, count=40).analysed(progress)
    drawing.prepare(study, ViewOptions(), progress)
