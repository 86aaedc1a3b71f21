"""Which of the scans in a folder to open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from napari_shapemaps.errors import ChoiceNeeded
from napari_shapemaps.volumes import VolumeSequence
from napari_shapemaps.wording import listed


@dataclass(frozen=True)
class Candidate:
    description: str
    """Made of numbers and our own words only, since names and free text can identify a patient."""
    gated: bool
    open: Callable[[], VolumeSequence]
    labels: bool = False


def choose(place: Path, candidates: Mapping[str, Candidate], scan: str | None) -> VolumeSequence:
    """The scan asked for, or else the only one with phases, or else the only one.

    Labels beside a scan do not count.
    """
    grey = [key for key, each in candidates.items() if not each.labels] or list(candidates)
    qualified = [key for key in grey if candidates[key].gated] or grey
    if scan is None and len(qualified) == 1:
        scan = qualified[0]
    if scan is None or scan not in candidates:
        question = "holds several scans. Which one?" if scan is None else "has no such scan."
        keys = dict.fromkeys([*qualified, *candidates])
        raise ChoiceNeeded(place, question, "scan", {k: candidates[k].description for k in keys})
    volumes = candidates[scan].open()
    if len(candidates) == 1:
        return volumes
    others = [f"scan {key} ({each.description})" for key, each in candidates.items() if key != scan]
    return replace(
        volumes,
        notes=(*volumes.notes, f"Set aside: {listed(others, 5, '; ')}."),
        read_options={**volumes.read_options, "scan": scan},
    )
