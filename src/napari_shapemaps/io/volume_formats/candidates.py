"""Which of the scans in a folder to open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from napari_shapemaps.errors import ChoiceNeeded
from napari_shapemaps.volumes import VolumeSequence
from napari_shapemaps.wording import listed

_SEVERAL = "holds several scans. Which one?"


@dataclass(frozen=True)
class Candidate:
    description: str
    """Made of numbers and our own words only, since names and free text can identify a patient."""
    gated: bool
    open: Callable[[], VolumeSequence]
    incidental: bool = False
    """Whether it does not count beside a scan, as labels, single pictures and bolus tracking."""
    question: str = ""
    """What to ask even if there is no other."""


def choose(place: Path, candidates: Mapping[str, Candidate], scan: str | None) -> VolumeSequence:
    """The scan asked for, or else the only gated one, or else the only one."""
    main = [key for key, each in candidates.items() if not each.incidental] or list(candidates)
    qualified = [key for key in main if candidates[key].gated] or main
    question = candidates[qualified[0]].question if len(qualified) == 1 else _SEVERAL
    if scan is None and not question:
        scan = qualified[0]
    if scan is None or scan not in candidates:
        question = question if scan is None else "has no such scan."
        keys = dict.fromkeys([*qualified, *candidates])
        raise ChoiceNeeded(place, question, "scan", {k: candidates[k].description for k in keys})
    volumes = candidates[scan].open()
    answered = replace(volumes, read_options={**volumes.read_options, "scan": scan})
    if len(candidates) == 1:
        return answered if question else volumes
    others = [f"scan {key} ({each.description})" for key, each in candidates.items() if key != scan]
    return replace(answered, notes=(*volumes.notes, f"Set aside: {listed(others, 5, '; ')}."))
