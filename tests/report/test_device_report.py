import re
import zipfile
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from PIL import Image

from napari_shapemaps.colours import ring_colour, ring_rgba
from napari_shapemaps.io import read_labels
from napari_shapemaps.reformat import Calliper
from napari_shapemaps.report import charts, export_paths, export_study, formatted_with_errors
from napari_shapemaps.study import Study, device_editing, editing
from tests.tubes import followed_study, tube_study

NAME = "=neck <b>$"


@pytest.fixture(scope="module")
def study():
    study = replace(tube_study(), callipers=(Calliper((1, 1, 1), (3, 4, 7), "axial"),))
    return editing.rename(device_editing.rename_ring(study, 1, NAME), 1, "Upper")


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("device")
    export_study(study, folder)
    return folder


def page_of(folder):
    return re.sub(r'"data:[^"]*"', "DATA", (folder / "report.html").read_text(encoding="utf-8"))


def test_all_that_is_written_was_announced_before_the_analysis(study, folder):
    announced = {path.name for path in export_paths(Study.of(volumes=study.volumes), folder)}
    by_hand = {"corrections.csv", "callipers.csv"}
    assert {path.name for path in folder.iterdir()} - announced == by_hand


def test_callipers_are_listed_with_their_lengths(folder):
    table = pd.read_csv(folder / "callipers.csv")
    assert table[["view", "length_mm", "stop_z_mm"]].to_numpy().tolist() == [["axial", 7, 7]]


def test_the_report_opens_with_the_graft_the_rings_and_the_profile(study, folder):
    page = page_of(folder)
    parts = ["coloured by ring", "<h2>Rings", "<h2>Along", "<h2>Which rings", "<h2>Segments"]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)
    value, error = (c[1] for c in formatted_with_errors(study.device_measures.rings, "diameter_mm"))
    assert f'{value}<small class="error"> ± {error}<' in page
    assert "Ring-shaped" not in page


def test_names_are_printed_as_given(folder):
    page = page_of(folder)
    assert set(re.findall(r"</span>(Upper.*?)\s*<(?!small>)", page)) == {"Upper"}
    assert "</span>=neck &lt;b&gt;$</th>" in page


def test_the_picture_shows_each_ring_and_the_movie_each_phase(folder):
    with Image.open(folder / "graft.png") as picture, Image.open(folder / "motion.gif") as movie:
        assert movie.n_frames == 6
        pixels = np.asarray(picture) / 255
    for colour in ring_rgba([1, 2, 3])[:, :3]:
        assert (np.abs(pixels - colour).max(-1) < 0.1).sum() > 300


def test_every_chart_is_there_as_svg_with_its_text(folder):
    with zipfile.ZipFile(folder / "charts.zip") as archive:
        names = set(archive.namelist())
        texts = set(ElementTree.fromstring(archive.read("ring-coupling-tree.svg")).itertext())
    assert names == {"graft.svg", *re.findall(r'download="([^"]*)"', page_of(folder))}
    assert NAME in texts


def test_the_tables_hold_the_measures_and_the_coupling(study, folder):
    rings, curves = (pd.read_csv(folder / f"{name}.csv") for name in ("rings", "ring-curves"))
    np.testing.assert_allclose(rings["diameter_mm"], study.device_measures.rings["diameter_mm"])
    means = curves.groupby("ring")[["diameter_mm", "z_mm"]].mean()
    np.testing.assert_allclose(means, rings[["diameter_mm", "z_mm"]], atol=0.05)
    pairs, tree = (pd.read_csv(folder / f"ring-coupling{end}.csv") for end in ("", "-tree"))
    assert tree["relative_motion_mm"][0] == pairs["relative_motion_mm"].min()
    assert pairs["border"].notna().tolist() == [True, False, True]
    assert pd.read_csv(folder / "segments.csv")["ring"].tolist() == study.landmark_rings.tolist()


def test_labels_carry_their_names_and_colours(study, folder):
    rings = read_labels(folder / "rings.seg.nrrd")
    assert rings.legend[1] == (NAME, ring_colour(1))
    assert (rings.at(study.device.points) == study.device.point_rings).mean() > 0.95
    for name in ("labels.seg.nrrd", "labels.nii.gz"):
        assert read_labels(folder / name).legend[1].name == "Upper"


def test_an_error_is_never_rounded_down():
    table = pd.DataFrame({"a_mm": [1.2345, -0.001, np.nan], "a_error_mm": [0.081, 0.0704, 0.1]})
    assert formatted_with_errors(table, "a_mm") == (["1.23", "0.00", "–"], ["0.09", "0.08", ""])


@pytest.mark.parametrize(
    "draw",
    [
        charts.draw_profile,
        charts.draw_ring_measure,
        charts.draw_ring_curves,
        charts.draw_shape_map,
        charts.draw_coupling,
        charts.draw_coupling_tree,
    ],
)
def test_each_ring_has_a_mark_in_its_colour(study, draw):
    ax = Figure().subplots()
    draw(ax, study)
    marks = {charts.ring_of(line): line for line in ax.lines if charts.ring_of(line)}
    assert sorted(marks) == [1, 2, 3]
    for ring, mark in marks.items():
        np.testing.assert_allclose(to_rgba(mark.get_color()), ring_rgba(ring))


def test_a_course_starts_at_the_baseline_and_marks_the_thresholds():
    table = pd.DataFrame({"visit": [3, 2], "days": [700, 30], "ring": 1, "migration_mm": [6, 1]})
    ax = Figure().subplots()
    charts.draw_course(ax, table)
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [30, 1], [700, 6]]
    assert [text.get_text() for text in ax.texts] == ["5 mm", "10 mm"]


def test_a_follow_up_report_opens_with_the_changes(tmp_path):
    export_study(followed_study(), tmp_path, volume_format=None)
    page = page_of(tmp_path)
    assert page.index("Largest migration") < page.index("after 370 days") < page.index("<h2>Rings")
    assert page.count("≥ 5 mm") == 5  # four rings and their branch
    assert 'download="course-migration.svg"' in page
    assert 'class="exceeds"' in page


def test_a_ring_is_marked_at_the_value_in_its_table(study):
    ax = Figure().add_subplot()
    charts.draw_profile(ax, study)
    marks = [line.get_ydata()[0] for line in ax.lines if charts.ring_of(line)]
    assert marks == study.device_measures.rings["diameter_mm"].tolist()


def test_nothing_on_a_device_is_called_a_break(study, folder):
    assert "break" not in study.ring_coupling.borders + study.segment_coupling.borders
    assert "<i>break" not in page_of(folder)


def test_assumed_sides_and_the_review_are_stated(study, folder, tmp_path):
    assert "assumed" not in page_of(folder)
    assert "Not reviewed" in page_of(folder)
    scan = replace(study.scan, whole=replace(study.scan.whole, orientation_assumed=True))
    device = replace(study.device, reviewed=True)
    bare = replace(study, scan=scan, device=device, shape_map=None, segmentation=None)
    export_study(bare, tmp_path, movie=False, volume_format=None)
    assert "states no orientation" in page_of(tmp_path)
    assert "marked as checked against the scan" in page_of(tmp_path)
    assert "Not reviewed" not in page_of(tmp_path)
    assert set(pd.read_csv(tmp_path / "rings.csv")["orientation"]) == {"assumed"}
    assert Study.load(tmp_path / "study.shapemap").orientation_assumed
