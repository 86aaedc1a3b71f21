"""Label volumes as a study stores them: as runs of equal voxels, a thousandth of their size."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from napari_shapemaps.label_volume import Label, LabelVolume
from napari_shapemaps.volumes import VolumeSequence

MAX_VOXELS = 2**32
"""In one phase."""

_known: "WeakKeyDictionary[LabelVolume, LabelRuns]" = WeakKeyDictionary()
"""Of labels that are read on demand, which each autosave would otherwise read again."""


@dataclass(frozen=True, eq=False)
class LabelRuns:
    shape: tuple[int, ...]
    """(z, y, x)"""
    affine: np.ndarray
    units: str
    legend: tuple[tuple[int, str, str], ...]
    """Value, name and colour."""
    runs: tuple[tuple[np.ndarray, ...], ...]
    """For each phase, the values and the lengths of its runs."""

    @classmethod
    def of(cls, labels: LabelVolume) -> "LabelRuns":
        if labels in _known:
            return _known[labels]
        volumes = labels.volumes
        runs = cls(
            volumes.voxels.shape[1:],
            volumes.affine,
            volumes.units,
            tuple((value, *label) for value, label in labels.legend.items()),
            tuple(_runs(volumes.volume(phase).ravel()) for phase in range(volumes.n_phases)),
        )
        if not isinstance(volumes.voxels, np.ndarray):
            _known[labels] = runs
        return runs

    def label_volume(self) -> LabelVolume:
        """One phase in memory, or several that are unpacked on demand."""
        size = math.prod(self.shape)
        if size > MAX_VOXELS or any(
            lengths.sum() != size or lengths.min() < 1 or len(lengths) != len(values)
            for values, lengths in self.runs
        ):
            raise ValueError("its labels do not fill their grid")
        if len(self.runs) == 1:
            voxels = self._phase((0,))
        else:
            import dask.array as da

            meta = np.empty((0,) * 4, self.runs[0][0].dtype)
            chunks = ((1,) * len(self.runs), *((length,) for length in self.shape))
            voxels = da.map_blocks(self._phase, chunks=chunks, meta=meta)
        legend = {value: Label(name, colour) for value, name, colour in self.legend}
        return LabelVolume(VolumeSequence(voxels, self.affine, units=self.units), legend)

    def _phase(self, block_id: tuple[int, ...]) -> np.ndarray:
        values, lengths = self.runs[block_id[0]]
        return np.repeat(values, lengths).reshape(1, *self.shape)


def _runs(voxels: np.ndarray) -> tuple[np.ndarray, ...]:
    starts = np.r_[0, np.flatnonzero(voxels[1:] != voxels[:-1]) + 1]
    return voxels[starts], np.diff(starts, append=len(voxels))
