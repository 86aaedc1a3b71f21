"""The report: one HTML page that holds its own pictures."""

import re
from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from importlib.metadata import version

import numpy as np

from napari_shapemaps.report.headings import rounded
from napari_shapemaps.report.page_parts import Chapter, data_url, environment
from napari_shapemaps.study import STAGES, Study, describe_corrections
from napari_shapemaps.volumes import ASSUMED_ORIENTATION, INFERRED
from napari_shapemaps.wording import capitalised, listed

_CHAPTERS = ("visits", "vessel", "device", "segments", "shapes")
_SETTING_TITLES = {
    "count": "Landmarks wanted",
    "bone": "Landmarks on bone",
    "tissue": "Tissue, if there is no device",
    "scale": "Align with scaling",
    "reference": "Align to",
    "reflect": "Align with mirroring",
    "n_segments": "Segments",
}


def report_page(
    study: Study,
    chapters: Mapping[str, Chapter],
    charts: Mapping[str, bytes],
    pictures: Mapping[str, tuple[bytes, str]],
) -> str:
    """The chapters around their SVG charts, and pictures with their kinds.

    Paths and the readers' notes can name a patient, so they stay out of it.
    """
    template = environment().get_template("report.html")
    return template.render(
        study=study,
        landmarks=study.landmarks,
        **{name: chapters.get(name) and chapters[name].values for name in _CHAPTERS},
        charts={name: data_url(svg, "svg+xml") for name, svg in charts.items()},
        file_names={name: chart_file(name) for name in charts},
        pictures={name: data_url(*picture) for name, picture in pictures.items()},
        cautions=cautions(study),
        corrections=describe_corrections(study),
        settings=_settings(study),
        version=version("napari-shapemaps"),
        today=date.today().isoformat(),
    )


def chart_file(name: str) -> str:
    """Such as "rotation.svg" for "Rotation (°)"."""
    return "-".join(re.findall(r"[a-z]+", name.partition(" (")[0].lower())) + ".svg"


def cautions(study: Study) -> list[str]:
    """What limits the result, in words that name no file.

    Parameters
    ----------
    study
        Analysed as far as it goes.

    Returns
    -------
    list of str
        From the scan, the device, the tracking, the segments and later visits.
    """
    found = _device_cautions(study)
    if study.segmentation is not None:
        found.append(study.segmentation.caution)
        if mirrors := [str(row + 1) for row in np.flatnonzero(study.mirrored).tolist()]:
            found.append(f"Mirror images were reflected to match: specimens {listed(mirrors, 20)}.")
        if _was_tracked(study):
            found += study.need_landmarks().without_file_names().notes
    visits: dict[str, list[str]] = {}
    for number, visit in enumerate(study.visits, 2):
        notes = visit.change.notes if visit.change else [f"Not compared. {visit.refusal}".strip()]
        for note in [*[ASSUMED_ORIENTATION] * visit.study.orientation_assumed, *notes]:
            visits.setdefault(note, []).append(str(number))
    for note, numbers in visits.items():
        found.append(f"{'Visits' if len(numbers) > 1 else 'Visit'} {', '.join(numbers)}: {note}")
    return [caution for caution in dict.fromkeys(found) if caution]


def _orientation_cautions(study: Study) -> list[str]:
    """Only a device's measures and the views of a 3D scan in millimetres name the sides."""
    is_volume = study.volumes is not None and study.volumes.grid_size[2] > 1
    names_sides = study.device is not None or (is_volume and study.length_units == "mm")
    return [ASSUMED_ORIENTATION] if names_sides and study.orientation_assumed else []


def _device_cautions(study: Study) -> list[str]:
    found = _orientation_cautions(study)
    if study.device is None:
        return found
    found += [*study.device.notes, *(study.device_measures.notes if study.device_measures else ())]
    if study.no_vessel and study.length_units == "mm":
        found.append(f"The vessel was not measured. {study.no_vessel}")
    if study.volumes and study.volumes.phase_source.startswith(INFERRED):
        found.append(
            "No field of the scan states its phases, so they and their order are inferred."
        )
    if study.volumes and study.volumes.ordering == "sequence":
        found.append("The phases cover only a part of the cycle, so motion may be larger.")
    return found


def _was_tracked(study: Study) -> bool:
    return study.scan is not None and study.need_landmarks().uncertainty is not None


def _settings(study: Study) -> dict[str, str]:
    """Those that shaped what the report shows."""
    used, found = list(STAGES["device"] if study.device else ()), {}
    if study.shape_map is not None and study.segmentation is not None:
        used += STAGES["shape_map"] + STAGES["segmentation"]
        if _was_tracked(study):
            used += STAGES["detection"]
        if study.need_landmarks().ordering == "specimens":
            used += STAGES["alignment"]
        found = {
            "noise": rounded(study.shape_map.noise, 3),
            "dimensions": str(len(study.shape_map.eigenvalues)),
            "n_segments": str(study.segmentation.n_segments),
        }
    settings = {}
    for name, value in asdict(study.settings).items():
        if name not in used or (name == "box" and value is None):
            continue
        if value is None:
            value = f"automatic: {found[name]}" if name in found else "automatic"
        elif isinstance(value, bool):
            value = "yes" if value else "no"
        settings[_SETTING_TITLES.get(name, capitalised(name.replace("_", " ")))] = str(value)
    return settings
