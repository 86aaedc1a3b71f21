import numpy as np

from napari_shapemaps.device import Tube
from napari_shapemaps.vectors import frame_of, unit


def test_an_oval_keeps_its_direction_however_the_fit_turns_the_centreline():
    # The guess and the truth have different smallest coordinates, so their angles start apart.
    guess, axis = unit(np.array([[0.02, 0.05, 1], [0.05, 0.02, 1]]))
    angle, along = np.reshape(np.meshgrid(np.linspace(0, 6.2, 40), np.arange(30.0)), (2, -1))
    wire = np.c_[11 * np.cos(angle), 9 * np.sin(angle), along] @ frame_of(axis)
    tube = Tube.through(np.outer([0, 29], guess), np.full(2, 10.0))
    tube = tube.fitted(wire, np.full(len(wire), 1.5), rounds=1)
    assert np.abs(tube.places(wire).miss).max() < 0.6
    assert np.abs(tube.reversed().places(wire).miss).max() < 0.6
