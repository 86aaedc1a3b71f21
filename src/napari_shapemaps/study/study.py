"""A study as its users meet it: the contents, with the pipeline and the archive as methods."""

from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np

from napari_shapemaps import measures
from napari_shapemaps.errors import InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.progress import Progress, silent
from napari_shapemaps.segments import Coupling, measure_coupling
from napari_shapemaps.study import archive, pipeline
from napari_shapemaps.study.contents import StudyContents
from napari_shapemaps.study.requiring import required
from napari_shapemaps.study.stage_settings import Settings
from napari_shapemaps.volumes import VolumeSequence


class Study(StudyContents):
    """One case: its scan and landmarks, its settings, and the results that are up to date.

    A study never changes. Each method returns a new one, without the results that it made stale,
    and each step computes only what is missing. See `annotation` for edits to landmarks,
    `editing` for corrections to segments and `device_editing` for those to the device.
    """

    @classmethod
    def of(
        cls,
        landmarks: LandmarkSequence | None = None,
        volumes: VolumeSequence | None = None,
        **settings: Any,
    ) -> Self:
        """Start a study.

        Parameters
        ----------
        landmarks
            Tracked ones, or seeds in a single phase. Without any, they are detected in the scan.
        volumes
            The scan.
        **settings
            Fields of `Settings`, such as `n_segments` or `tissue`.

        Returns
        -------
        Study
            With no results yet.
        """
        if not isinstance(landmarks, LandmarkSequence | None):
            raise InputError(
                f"Landmarks are a LandmarkSequence, not {type(landmarks).__name__}. Open files "
                "with read_landmarks, and give a scan as Study.of(volumes=scan)."
            )
        study = cls(landmarks=landmarks, settings=Settings(**settings))
        return study if volumes is None else study.with_volumes(volumes)

    @classmethod
    def load(cls, path: str | PathLike[str], progress: Progress = silent) -> Self:
        """Open a saved study.

        Parameters
        ----------
        path
            A `.shapemap` file.
        progress
            Told how much of the scan is read. It may cancel.

        Returns
        -------
        Study
            If its scan has moved or changed, `lost_scan` describes it and all else is there.
        """
        return archive.load_study(cls, path, progress)

    def save(
        self, path: str | PathLike[str], *, overwrite: bool = False, embed_scan: bool = True
    ) -> None:
        """Write the study, so that the file is either whole or as it was.

        Parameters
        ----------
        path
            A `.shapemap` file.
        overwrite
            Whether to replace it even if it was saved elsewhere since it was opened here, or is
            another kind of file.
        embed_scan
            Whether to store the voxels of a scan that is in no file. Others are referred to.

        Raises
        ------
        ChangedOnDisk
            If saving would lose such work.
        """
        archive.save_study(self, path, overwrite=overwrite, embed_scan=embed_scan)

    def analysed(self, progress: Progress = silent) -> Self:
        """Do all that is still to do: device, measures, landmarks, shape map and segments.

        Parameters
        ----------
        progress
            Told the share that is done. It may cancel.

        Returns
        -------
        Study
            A scan of one phase gets the device and its static measures, and no segments. A later
            visit that cannot be compared gets a `refusal`.

        Raises
        ------
        NoDevice
            If a CT has neither a device nor landmarks, unless the setting `tissue` is on.
        """
        return pipeline.analysed(self, progress)

    def with_device_found(
        self, progress: Progress = silent, mask: np.ndarray | None = None
    ) -> Self:
        """Find the device, unless that is done.

        Parameters
        ----------
        progress
            Told the share that is done. It may cancel.
        mask
            (z, y, x): the voxels to look in. By default, all.

        Returns
        -------
        Study
            With `device`.

        Raises
        ------
        NoDevice
            If there is none.
        """
        return pipeline.with_device_found(self, progress, mask)

    def measured(self, progress: Progress = silent) -> Self:
        """Find and measure the device and the vessel around it, which needs no landmarks.

        Parameters
        ----------
        progress
            Told the share that is done. It may cancel.

        Returns
        -------
        Study
            With `device` and `device_measures`, and with `vessel` or else `no_vessel`.
        """
        return pipeline.measured(self, progress)

    def compared(self, progress: Progress = silent, only: int | None = None) -> Self:
        """Measure the device at every visit, and compare each with this one.

        Parameters
        ----------
        progress
            Told the share that is done. It may cancel.
        only
            The index of the one visit to compare. By default, all that are still to do.

        Returns
        -------
        Study
            With the `change` of each of `visits`.

        Raises
        ------
        NotComparable
            If a visit shows another patient or device, or too little bone in common.
        """
        return pipeline.compared(self, progress, only)

    def aligned(self) -> Self:
        """With the Procrustes alignment of the examples."""
        return pipeline.aligned(self)

    def mapped(self, progress: Progress = silent) -> Self:
        """Compute the shape map.

        Parameters
        ----------
        progress
            Told the share that is done. It may cancel.

        Returns
        -------
        Study
            With `shape_map`.
        """
        return pipeline.mapped(self, progress)

    def segmented(self, progress: Progress = silent) -> Self:
        """Compute the shape map and its segments.

        Parameters
        ----------
        progress
            Told the share that is done. It may cancel.

        Returns
        -------
        Study
            With `segmentation`. Where the device has rings, segments are made of whole ones.
        """
        return pipeline.segmented(self, progress)

    @cached_property
    def comparable_landmarks(self) -> LandmarkSequence:
        """The landmarks, aligned if they are specimens: where each of those lay means nothing."""
        landmarks = self.need_landmarks()
        if landmarks.ordering != "specimens":
            return landmarks
        return replace(landmarks, coords=required(self.aligned().alignment, "alignment").coords)

    def motion(self, relative_to: int | None = None) -> "measures.Motion":
        """Measure the corrected segments.

        Parameters
        ----------
        relative_to
            The number of a segment to take as static.

        Returns
        -------
        Motion
            Where there is a device, no segment is measured as a ring: those figures are in
            `device_measures`.
        """
        return measures.measure_motion(
            self.comparable_landmarks,
            self.labels,
            relative_to=relative_to,
            rings=self.device is None,
        )

    @cached_property
    def segment_coupling(self) -> Coupling:
        """How tightly the corrected segments are joined."""
        coupling = measure_coupling(required(self.shape_map, "shape map"), self.labels)
        return coupling if self.device is None else coupling.of_device()

    @cached_property
    def ring_coupling(self) -> Coupling | None:
        """How tightly the rings are joined, or None unless there is a shape map of two or more."""
        if self.shape_map is None or self.landmark_rings is None:
            return None
        coupling = measure_coupling(self.shape_map, self.landmark_rings).of_device()
        return coupling if len(coupling.parts) > 1 else None
