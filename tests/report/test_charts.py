from dataclasses import replace

import numpy as np
import pytest
from matplotlib import rc_context, rcParams
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from sklearn.metrics import silhouette_score

from napari_shapemaps.colours import segment_colour, segment_rgba
from napari_shapemaps.measures import compare_labels, distance_curve
from napari_shapemaps.report import charts


def drawn(draw, *arguments):
    figure = Figure((3.3, 2.0), layout="constrained")
    ax = figure.add_subplot()
    draw(ax, *arguments)
    figure.draw_without_rendering()
    return ax


def test_the_markov_matrix_has_a_block_for_each_segment(rings):
    matrix, strip, _ = (
        image.get_array() for image in drawn(charts.draw_markov_matrix, rings).images
    )
    labels = np.sort(rings.labels)
    np.testing.assert_allclose(strip[0], segment_rgba(labels), atol=1e-6)
    together = labels[:, None] == labels
    assert matrix[together].mean() > 3 * matrix[~together].mean()


def test_bars_are_the_eigenvalues(rings):
    heights = [bar.get_height() for bar in drawn(charts.draw_eigenvalues, rings).patches]
    np.testing.assert_allclose(heights, rings.shape_map.eigenvalues)


def test_description_lengths_mark_the_count_in_use_and_follow_the_theme(rings):
    with rc_context({"axes.labelcolor": "white"}):
        curve, dot = drawn(charts.draw_description_lengths, rings).lines
    np.testing.assert_array_equal(curve.get_xdata(), rings.segmentation.counts)
    assert dot.get_xdata().tolist() == [3]
    assert same_color(curve.get_color(), "white")


def test_confusion_shows_each_count_in_its_cell():
    ax = drawn(charts.draw_confusion, compare_labels([1, 1, 1, 2, 2], [2, 2, 0, 1, 1]))
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "2", (2, 0): "1", (1, 1): "2"}
    assert [label.get_text() for label in ax.get_xticklabels()] == ["2", "1", "–"]


def test_curves_have_their_segments_colours(rings):
    curves = rings.motion().curves
    line = drawn(charts.draw_curves, rings, curves["Rotation (°)"], "").lines[1]
    assert line.get_color() == segment_colour(2)
    np.testing.assert_array_equal(line.get_xdata(), range(6))
    pairs = curves["Change of angle to neighbour (°)"]
    line = drawn(charts.draw_curves, rings, pairs, "").lines[0]
    assert [line.get_color(), line.get_gapcolor()] == list(map(segment_colour, pairs.columns[0]))


@pytest.mark.parametrize("name", [r"$\nonsense{$", "_hidden"])
def test_a_landmarks_name_is_not_read_as_a_formula(rings, name):
    landmarks = replace(rings.landmarks, names=[name, *rings.landmarks.names[1:]])
    curve = distance_curve(landmarks, 0, 1)
    assert name in drawn(charts.draw_curves, rings, curve.to_frame(), curve.name).get_title()


def test_the_view_of_the_map_keeps_segments_apart(rings):
    points = np.asarray(drawn(charts.draw_shape_map, rings).collections[0].get_offsets())
    assert silhouette_score(points, rings.labels) > 0.7


def test_a_chart_is_saved_with_its_text_and_without_touching_the_global_style():
    styles = []
    figure = charts.paper_figure(lambda ax: ax.set_xlabel("Diameter"), (3, 2))
    figure.axes[0].xaxis.set_major_formatter(
        lambda *_: styles.append(rcParams["svg.fonttype"]) or ""
    )
    assert b">Diameter</text>" in charts.figure_bytes(figure)
    assert set(styles) == {"path"}
