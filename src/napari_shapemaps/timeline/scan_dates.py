"""The day on which a scan was taken, as its DICOM files state it. It is never stored."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from napari_shapemaps.errors import ShapeMapsError
from napari_shapemaps.io import scan_files

_DATES = ("AcquisitionDate", "SeriesDate", "StudyDate")
"""The last that a file states is used: anonymisers that shift dates all shift the study's."""
_SAMPLED_FILES = 24
_FIRST_STENT_GRAFT = date(1985, 1, 1)
"""Earlier dates, such as 1900-01-01, are what anonymisers put in place of the true one."""
_PLACEHOLDERS = (date(2000, 1, 1),)


def scan_day(paths: Sequence[Path], scan: str | None = None) -> int | None:
    """Find out when a scan was taken.

    Parameters
    ----------
    paths
        As for `read_volumes`.
    scan
        The reader's option of that name, which starts with the number of a series.

    Returns
    -------
    int or None
        The ordinal of the day. None unless the files are DICOM and agree on one.
    """
    try:
        files = list(paths) if all(map(Path.is_file, paths)) else scan_files(paths)
    except (ShapeMapsError, OSError):
        return None  # whoever reads the scan says what is wrong with it
    found = _series_days(files if scan else files[:: 1 + len(files) // _SAMPLED_FILES])
    if scan and len({day for _, day in found}) > 1:
        found = {(series, day) for series, day in found if series == scan.partition(".")[0]}
    days = {day for _, day in found}
    return days.pop() if len(days) == 1 else None


def _series_days(files: Iterable[Path]) -> set[tuple[str, int]]:
    """Of the images among the files: the numbers of their series, each with its day."""
    from pydicom import dcmread
    from pydicom.misc import is_dicom

    found = set()
    for file in files:
        with suppress(Exception):  # pydicom raises many kinds for a damaged file
            if not (is_dicom(file) or file.suffix.lower() in ("", ".dcm", ".ima")):
                continue
            wanted = [*_DATES, "SeriesNumber", "Modality", "Rows"]
            header = dcmread(file, stop_before_pixels=True, force=True, specific_tags=wanted)
            stated = [text for keyword in _DATES if (text := header.get(keyword))]
            day = date.fromisoformat(stated[-1].replace(".", ""))
            is_scan = "Rows" in header and header.get("Modality") not in ("SEG", "OT", "SC")
            if is_scan and day >= _FIRST_STENT_GRAFT and day not in _PLACEHOLDERS:
                found.add((str(header.get("SeriesNumber")), day.toordinal()))
    return found
