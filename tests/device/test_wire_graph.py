from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_shapemaps.device import Tube, WireGraph
from napari_shapemaps.device.lines import closed, resampled
from tests.device.cases import found, share_within, tube

TO_THE_FEET = Tube.through(np.array([[0.0, 0, 40], [0, 0, -40]]), np.full(2, 10.0))


def on_wall(angles, heights):
    return np.c_[10 * np.cos(angles), 10 * np.sin(angles), heights]


def graph_of(lines, rings):
    return WireGraph.of(lines, [TO_THE_FEET] * len(lines), rings, None)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(3, 9), st.floats(3, 9), st.floats(0, 6))
def test_a_zigzag_is_a_cycle_of_peaks_and_valleys(peaks, half_height, turn):
    angles = np.linspace(0, 2 * np.pi, 900, endpoint=False)
    heights = half_height * np.arcsin(0.97 * np.sin(peaks * angles + turn)) / np.arcsin(0.97)
    graph = graph_of([closed(on_wall(angles, heights))], [1])
    assert Counter(graph.kinds) == {"peak": peaks, "valley": peaks}
    assert np.bincount(graph.struts.ravel()).tolist() == [2] * 2 * peaks
    sides = np.where(np.equal(graph.kinds, "peak"), 1, -1)
    assert graph.nodes[:, 2] == pytest.approx(sides * half_height, abs=0.25)
    assert np.ptp(np.bincount(graph.point_struts)) <= 3


def test_loose_lines_meet_where_they_cross_and_rings_do_not():
    along = np.linspace(-6, 6, 50)
    lines = [resampled(on_wall(way * along / 10, along), 0.5) for way in (1, -1)]
    graph = graph_of(lines, [0, 0])
    assert Counter(graph.kinds) == {"end": 4, "junction": 1}
    assert (graph.struts == graph.kinds.index("junction")).any(1).tolist() == [True] * 4
    assert Counter(graph_of(lines, [1, 2]).kinds) == {"end": 4}


def test_a_hoop_is_one_strut_and_no_wire_is_none():
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    assert graph_of([closed(on_wall(angles, 0 * angles))], [1]).struts.tolist() == [[0, 0]]
    assert len(graph_of([], []).struts) == 0


def test_a_found_device_has_its_crowns_on_the_wire_and_every_strut_supported():
    _, truth, device = found(tube())
    graph = device.graph
    assert set(graph.kinds) == {"peak", "valley"}
    assert share_within(graph.nodes, truth.wire[0], 0.4) == 1
    assert graph.support == pytest.approx(1, abs=0.2)
