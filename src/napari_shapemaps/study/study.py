"""One case: its inputs, its settings and the results that are up to date."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self, TypeVar

import numpy as np

from napari_shapemaps.errors import InputError
from napari_shapemaps.imputation import observed
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.maps import ShapeMap, compute_shape_map
from napari_shapemaps.progress import Progress, part, silent
from napari_shapemaps.segments import Segmentation, segment
from napari_shapemaps.shapes import Alignment, align
from napari_shapemaps.study.corrections import Corrected, Correction, apply_corrections
from napari_shapemaps.study.fitted import Models
from napari_shapemaps.study.scan import Index, LostScan, Scan
from napari_shapemaps.study.settings import Settings
from napari_shapemaps.volumes import VolumeSequence

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A study never changes: each method returns a new one, without the results it made stale.

    So undo is keeping the old value, and a worker thread needs no lock. See `annotation` for
    edits to landmarks and `editing` for corrections to segments.
    """

    landmarks: LandmarkSequence | None = None
    scan: Scan | None = None
    settings: Settings = field(default_factory=Settings)
    alignment: Alignment | None = None
    shape_map: ShapeMap | None = None
    segmentation: Segmentation | None = None
    """As computed. `labels` has the user's corrections applied."""
    corrections: tuple[Correction, ...] = ()
    outdated_labels: Mapping[str, int] = field(default_factory=dict)
    """Each landmark's segment before an edit made the result stale, by name."""
    last_number: int = 0
    """The highest number ever given as a name, so that no identity is used twice."""
    lost_scan: LostScan | None = None
    synthetic: bool = False
    models: Models = field(default_factory=Models)

    @classmethod
    def of(
        cls,
        landmarks: LandmarkSequence | None = None,
        volumes: VolumeSequence | None = None,
        **settings: Any,
    ) -> Self:
        """A new study of landmarks, a scan or both, with any of the fields of `Settings`."""
        study = cls(landmarks=landmarks, settings=Settings(**settings))
        return study if volumes is None else study.with_volumes(volumes)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Study":
        """Open a `.shapemap` file. If its scan has moved, `lost_scan` says which one it was."""
        from napari_shapemaps.study.archive import load_study

        return load_study(path)

    def save(self, path: str | PathLike[str]) -> None:
        from napari_shapemaps.study.archive import save_study

        save_study(self, path)

    @property
    def volumes(self) -> VolumeSequence | None:
        return None if self.scan is None else self.scan.volumes

    @cached_property
    def corrected(self) -> Corrected:
        """The segments with the user's corrections: labels, names and who decided."""
        computed = required(self.segmentation, "segments").labels
        return apply_corrections(computed, self.need_landmarks().names, self.corrections)

    @property
    def labels(self) -> np.ndarray:
        return self.corrected.labels

    @property
    def segment_names(self) -> dict[int, str]:
        return self.corrected.names

    @property
    def highest_number(self) -> int:
        """The highest number that is or ever was a landmark's name."""
        names = self.landmarks.names if self.landmarks else ()
        return max([self.last_number, *(int(name) for name in names if name.isdecimal())])

    def need_landmarks(self) -> LandmarkSequence:
        if self.landmarks is None or not self.landmarks.n_landmarks:
            raise InputError("There are no landmarks yet. Open some, or detect them in a scan.")
        return self.landmarks

    def need_scan(self) -> Scan:
        if self.scan is None:
            raise InputError("There is no scan yet. Open a DICOM folder or a volume file.")
        return self.scan

    def configured(self, **changes: Any) -> Self:
        """With other settings. Only the results that depend on them are dropped."""
        settings = replace(self.settings, **changes)
        if settings == self.settings:
            return self
        study = replace(self, settings=settings)
        if settings.of("alignment") != self.settings.of("alignment"):
            study = replace(study, alignment=None)
        if settings.of("shape_map") != self.settings.of("shape_map"):
            return replace(
                study._without_segments(), shape_map=None, models=self.models.without_map()
            )
        if settings.of("segmentation") != self.settings.of("segmentation"):
            return study._without_segments()
        return study

    def with_landmarks(self, landmarks: LandmarkSequence) -> Self:
        """With edited landmarks. Corrections follow them by name."""
        kept = {name: name for name in landmarks.names}
        return replace(
            self._without_segments(),
            landmarks=landmarks,
            alignment=None,
            shape_map=None,
            models=Models(),
            corrections=tuple(correction.following(kept) for correction in self.corrections),
            last_number=self.highest_number,
        )

    def with_scan(self, scan: Scan) -> Self:
        """With another scan, cropped and ordered as that is."""
        if self.landmarks is not None:
            _check_belong_together(self.landmarks, scan.volumes)
        models = replace(self.models, appearance=None)
        return replace(self, scan=scan, lost_scan=None, models=models)

    def with_volumes(self, volumes: VolumeSequence) -> Self:
        """With a scan, which gets its crop and phase order back if it is the lost one."""
        lost = self.lost_scan
        if lost is None or not lost.matches(volumes):
            return self.with_scan(Scan(volumes))
        return replace(self.with_scan(Scan(volumes, lost.order, lost.crop)), models=self.models)

    def cropped(self, crop: tuple[Index, Index] | None) -> Self:
        """Looking only at voxels (x, y, z) from one corner up to the other; None shows all."""
        scan = replace(self.need_scan(), crop=crop)
        _ = scan.volumes  # refuses an empty box now rather than later
        return replace(self, scan=scan)

    def cropped_to_landmarks(self, margin: float = 15.0) -> Self:
        """Cropped to where the landmarks ever are, and `margin` millimetres around."""
        whole, landmarks = self.need_scan().whole, self.need_landmarks()
        indices = whole.to_index(landmarks.coords[~landmarks.missing])
        reach = margin / whole.spacing
        corners = np.clip(
            [indices.min(0) - reach, indices.max(0) + reach + 1], 0, whole.voxels.shape[:0:-1]
        )
        start, stop = corners.astype(int).tolist()
        return self.cropped((tuple(start), tuple(stop)))

    def reordered(self, order: Sequence[int]) -> Self:
        """With the present phases in this order. Landmarks stay with their phase.

        Seeds, and landmarks over a single volume, have no phases of their own to reorder.
        """
        scan = self.need_scan()
        n_phases = scan.volumes.n_phases
        scan.volumes.reordered(order)  # refuses what is no order
        scan = replace(scan, order=tuple(scan.phase_order[phase] for phase in order))
        study = replace(self, scan=scan)
        if self.landmarks is None or self.landmarks.n_examples != n_phases:
            return study
        return study.with_landmarks(self.landmarks.select(examples=list(order)))

    def new_names(self, count: int) -> list[str]:
        first = self.highest_number + 1
        return [str(number) for number in range(first, first + count)]

    def aligned(self) -> Self:
        if self.alignment is not None:
            return self
        alignment = align(self.need_landmarks(), **self.settings.of("alignment"))
        return replace(self, alignment=alignment)

    def mapped(self, progress: Progress = silent) -> Self:
        if self.shape_map is not None:
            return self
        options = self.settings.of("shape_map")
        shape_map = compute_shape_map(observed(self.need_landmarks()), progress=progress, **options)
        return replace(self, shape_map=shape_map)

    def segmented(self, progress: Progress = silent) -> Self:
        if self.segmentation is not None:
            return self
        share = 0.6 if self.shape_map is None else 0.0
        study = self.mapped(part(progress, 0, share))
        segmentation = segment(
            required(study.shape_map, "shape map"),
            progress=part(progress, share, 1),
            **self.settings.of("segmentation"),
        )
        return replace(study, segmentation=segmentation, outdated_labels={})

    def analysed(self, progress: Progress = silent) -> "Study":
        """With every stage done that is still to do, from the scan if there are no landmarks."""
        from napari_shapemaps.study.annotation import detected, tracked

        study: Study = self
        if self.scan is not None and not (self.landmarks and self.landmarks.n_landmarks):
            study = detected(self, part(progress, 0, 0.75))
        elif self.scan is not None and self.need_landmarks().n_examples == 1:
            study = tracked(self, part(progress, 0, 0.75))
        done = 0.0 if study is self else 0.75
        return study.segmented(part(progress, done, 1)).aligned()

    def _without_segments(self) -> Self:
        if self.segmentation is None:
            return self
        outdated = dict(zip(self.need_landmarks().names, self.labels.tolist(), strict=True))
        return replace(self, segmentation=None, outdated_labels=outdated)


def required(result: Value | None, what: str) -> Value:
    """A stage's result, or an error that asks for it."""
    if result is None:
        raise InputError(f"This needs the {what} first. Run the analysis.")
    return result


def _check_belong_together(landmarks: LandmarkSequence, volumes: VolumeSequence) -> None:
    counts = {volumes.n_phases, landmarks.n_examples}
    if len(counts - {1}) > 1:  # one volume is a backdrop, and one example holds seeds
        raise InputError(
            f"The scan has {volumes.n_phases} phases but the landmarks have "
            f"{landmarks.n_examples}, so they do not belong together."
        )
    if landmarks.n_dims == 2 and volumes.voxels.shape[1] > 1:
        raise InputError("The landmarks are 2D but the scan is 3D, so they do not belong together.")
