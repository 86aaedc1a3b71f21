"""How synthetic data names the phases of a heartbeat."""

import numpy as np

from napari_shapemaps.landmarks import LandmarkSequence

SYNTHETIC = "Synthetic data, not from a patient."


def phase_names(phases: int) -> list[str]:
    return [f"{100 * phase / phases:.3g}%" for phase in range(phases)]


def in_cycle(coords: np.ndarray, labels: np.ndarray) -> LandmarkSequence:
    names = phase_names(len(coords))
    return LandmarkSequence(coords, (), "mm", labels, names, "cycle", notes=[SYNTHETIC])
