"""A small synthetic device and its analysed study, each made once for all tests."""

from functools import cache

from napari_shapemaps.samples import FollowUp, Patient, Scanner, device_phantom
from napari_shapemaps.study import Study


@cache
def tube_phantom(phases=6, field="device"):
    return device_phantom(Patient("tube", rings=3), Scanner(phases=phases, field=field))


@cache
def tube_study():
    return Study.of(volumes=tube_phantom().volumes, count=90).analysed()


@cache
def tube_visit(migration=0.0, widening=0.0, patient=0):
    """A scan of one phase with its spine. A later one lies in another pose."""
    pose = {"turn": (3, -2, 5), "shift": (8, -5, 20), "seed": 1} if migration else {}
    scanner = Scanner(phases=1, margin=(25, 25), **pose)
    return device_phantom(
        Patient("tube", seed=patient, rings=4), scanner, FollowUp(migration, widening)
    ).volumes


@cache
def followed_study():
    later = tube_visit(6, 1.5)
    return Study.of(volumes=tube_visit()).with_visit(later, days=370).compared()


def skip_charts(monkeypatch):
    """Drawing takes most of an export's time, and tests/report checks it."""
    monkeypatch.setattr("napari_shapemaps.report.page_parts.Chart.svg", lambda chart: b"<svg/>")
