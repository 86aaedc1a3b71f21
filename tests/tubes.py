"""A small synthetic device and its analysed study, each made once for all tests."""

from functools import cache

from napari_shapemaps.samples import Patient, Scanner, device_phantom
from napari_shapemaps.study import Study


@cache
def tube_phantom(phases=6, field="device"):
    return device_phantom(Patient("tube", rings=3), Scanner(phases=phases, field=field))


@cache
def tube_study():
    return Study.of(volumes=tube_phantom().volumes, count=90).analysed()


def skip_charts(monkeypatch):
    """Drawing takes most of an export's time, and tests/report checks it."""
    monkeypatch.setattr("napari_shapemaps.report.page_parts.Chart.svg", lambda chart: b"<svg/>")
