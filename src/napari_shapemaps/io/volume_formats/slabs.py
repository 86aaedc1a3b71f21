"""Voxels that stay on disk until they are looked at, a few slices at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import numpy as np

from napari_shapemaps.errors import FileError
from napari_shapemaps.io.volume_formats.streams import Deflated

SLAB_BYTES = 4 * 2**20
"""Read at a time: eight slices of a usual CT, so that the first one shows at once."""
CACHE_BYTES = 256 * 2**20
"""Kept of each scan, or one phase if that is more: a sagittal view cuts through every slab."""
VERIFIED_AT_ONCE = 32 * 2**20
"""A scan this small is unpacked within the blink of an eye, so no slice of it goes unverified."""
MAX_PHASE_BYTES = 8 * 2**30
MAX_SLICES = 1_000_000
MOST_COMPONENTS = 4
"""An axis no longer than this holds coordinates or colours, not voxels."""


@dataclass(frozen=True)
class Slabs:
    """What a format hands over in place of an array."""

    shape: tuple[int, int, int, int]
    dtype: np.dtype
    read: Callable[[int, range], np.ndarray]
    """The slices of one phase, as (z, y, x)."""
    streams: Sequence[Deflated] = ()
    """Where reaching a slice for the first time means unpacking all before it: one for the scan,
    or one for each phase."""
    whole_phases: bool = False
    """Whether a slice costs as much as its whole phase."""
    ndim = 4

    def __len__(self) -> int:
        return self.shape[0]


def check_size(path: Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
    """Refuse a (phase, z, y, x) shape that is empty or past the limits."""
    size = " × ".join(map(str, shape[::-1]))
    if min(shape) < 1:
        raise FileError(path, f"declares {size} voxels, which is none. Export it again.")
    if math.prod(shape[1:]) * dtype.itemsize > MAX_PHASE_BYTES or math.prod(shape[:2]) > MAX_SLICES:
        raise FileError(
            path,
            f"declares {size} voxels. The limits are {MAX_PHASE_BYTES >> 30} GB for a phase and "
            f"{MAX_SLICES:,} slices in all. Crop it first.",
        )


def as_dask(slabs: Slabs) -> Any:
    """A Dask array with one chunk for each slab."""
    import dask.array as da

    reader = _CachedReader(slabs)
    n_phases, _, height, width = slabs.shape
    name = f"voxels-{uuid4().hex}"
    graph = {
        (name, phase, slab, 0, 0): (reader, phase, slab)
        for phase in range(n_phases)
        for slab in range(len(reader.ranges))
    }
    chunks = ((1,) * n_phases, tuple(map(len, reader.ranges)), (height,), (width,))
    return da.Array(graph, name, chunks, dtype=slabs.dtype)


class _CachedReader:
    def __init__(self, slabs: Slabs) -> None:
        n_phases, depth, height, width = slabs.shape
        slice_bytes = height * width * slabs.dtype.itemsize
        step = depth if slabs.whole_phases else min(depth, max(1, SLAB_BYTES // slice_bytes))
        self.ranges = [range(depth)[start : start + step] for start in range(0, depth, step)]
        self._slabs = slabs
        kept = max(len(self.ranges), CACHE_BYTES // (step * slice_bytes))
        self._cached = lru_cache(kept)(self._read)
        self._is_small = n_phases * depth * slice_bytes <= VERIFIED_AT_ONCE
        self._reached = [0] * n_phases
        self._lock = Lock()

    def __reduce__(self) -> tuple[type, tuple[Slabs]]:
        return type(self), (self._slabs,)

    def __call__(self, phase: int, slab: int) -> np.ndarray:
        if not all(stream.is_verified for stream in self._slabs.streams):
            with self._lock:  # Dask asks in any order; keep what has to be unpacked on the way
                while self._reached[phase] <= slab:
                    self._cached(phase, self._reached[phase])
                    self._reached[phase] += 1
        return self._cached(phase, slab)

    def _read(self, phase: int, slab: int) -> np.ndarray:
        voxels = self._slabs.read(phase, self.ranges[slab])
        if self._is_small or slab == len(self.ranges) - 1:
            self._verify(phase)
        voxels = np.ascontiguousarray(voxels, self._slabs.dtype)[None]
        voxels.flags.writeable = False
        return voxels

    def _verify(self, phase: int) -> None:
        """The stream that ends with this phase. In a small scan, any."""
        streams, is_last = self._slabs.streams, phase == len(self._slabs) - 1
        if len(streams) == len(self._slabs):
            streams[phase].verify()
        elif is_last or self._is_small:
            for stream in streams:
                stream.verify()
