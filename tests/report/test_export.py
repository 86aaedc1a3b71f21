import csv
import re
import zipfile
from base64 import b64decode
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import SimpleITK
from matplotlib import rc_context
from PIL import Image

from napari_shapemaps.colours import segment_rgba
from napari_shapemaps.errors import Cancelled, FileError, InputError
from napari_shapemaps.landmarks import LandmarkSequence
from napari_shapemaps.report import AlreadyExists, export_paths, export_study
from napari_shapemaps.samples.stent import stent_landmarks
from napari_shapemaps.study import Study, editing
from tests.tubes import skip_charts

NAME = r"=1+1 <script>$\oops{$ 支架"


def report_text(folder):
    return re.sub(r'"data:[^"]*"', "DATA", (folder / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def corrected(rings):
    named = [f"Doe_Jane_{phase}" for phase in range(6)]
    landmarks = replace(rings.landmarks, example_names=named, notes=["Doe_Jane.csv was odd."])
    segmentation = replace(rings.segmentation, caution="The motion is too weak.")
    study = replace(rings, landmarks=landmarks, segmentation=segmentation, synthetic=True)
    study = editing.rename(editing.rename(study, 1, NAME), 2, r"$\oops{$")
    return editing.move(study, [0, 1], 0)


@pytest.fixture(scope="module")
def folder(corrected, tmp_path_factory):
    folder = tmp_path_factory.mktemp("Doe_Jane")
    export_study(corrected, folder)
    return folder


@pytest.fixture
def no_charts(monkeypatch):
    skip_charts(monkeypatch)


def test_what_is_written_is_what_was_announced(corrected, folder):
    assert sorted(folder.iterdir()) == sorted(export_paths(corrected, folder))
    np.testing.assert_array_equal(Study.load(folder / "study.shapemap").labels, corrected.labels)


def test_the_landmark_table_marks_corrections(corrected, folder):
    table = pd.read_csv(folder / "segments.csv")
    assert list(table)[:5] == ["landmark", "segment", "density", "confidence", "map_1"]
    np.testing.assert_array_equal(table["segment"], corrected.labels)
    np.testing.assert_allclose(table.filter(like="map_"), corrected.shape_map.coords, atol=1e-9)
    assert table.index[table["corrected"]].tolist() == [0, 1]
    assert table.index[table["confidence"].isna()].tolist() == [0, 1]


def test_tables_and_report_hold_the_measures(corrected, folder):
    motion = corrected.motion()
    expected = motion.segments["pulsatility_mm"]
    np.testing.assert_allclose(pd.read_csv(folder / "motion.csv")["pulsatility_mm"], expected)
    curves = pd.read_csv(folder / "motion-curves.csv")
    np.testing.assert_allclose(curves["Rotation (°): 2"], motion.curves["Rotation (°)"][2])
    assert f"<td>{motion.segments['diameter_mm'][2]:.2f}</td>" in report_text(folder)


def test_the_report_says_how_far_to_trust_it(folder):
    page = report_text(folder)
    for words in (
        "The motion is too weak.",
        "Noise floor",
        "Marked 2 landmarks as outliers",
        "After corrections",
        "Spatial clustering",
        "Synthetic data",
        "not a medical device",
        version("napari-shapemaps"),
    ):
        assert words in page


def test_the_report_needs_no_other_file(folder):
    page = report_text(folder)
    assert set(re.findall(r"(?:src|href)=([^\s>]+)", page)) == {"DATA"}
    assert "url(" not in page


def test_names_stay_text(folder):
    assert "<script>" not in report_text(folder)
    assert "=1+1 &lt;script&gt;" in report_text(folder)
    with (folder / "motion.csv").open(encoding="utf-8-sig") as file:
        name = next(csv.DictReader(file))["name"]
    assert name.endswith(NAME)
    assert not name.startswith("=")


def test_file_names_stay_out_of_the_report_and_the_tables(folder):
    for path in [folder / "report.html", *folder.glob("*.csv")]:
        assert "Doe_Jane" not in path.read_text(encoding="utf-8")


def test_pictures_show_each_segment_and_the_movie_each_phase(folder):
    with Image.open(folder / "segments.png") as picture, Image.open(folder / "motion.gif") as movie:
        assert movie.n_frames == 6
        for image in (picture, movie):
            pixels = np.asarray(image.convert("RGB"))[: image.height * 3 // 4]
            for colour in (255 * segment_rgba([1, 2, 3])[:, :3]).round():
                assert (pixels == colour).all(-1).sum() > 100


def test_a_dark_theme_does_not_reach_the_report(corrected, folder, tmp_path):
    dark = dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "axes.facecolor"], "red")
    with rc_context(dark):
        export_study(corrected, tmp_path, movie=False)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    charts = [b64decode(chart) for chart in re.findall(r'svg\+xml;base64,([^"]*)', page)]
    assert len(charts) > 5
    assert not any(b"#ff0000" in chart for chart in charts)


@pytest.mark.parametrize("volume_format", ["nifti", "nrrd"])
@pytest.mark.usefixtures("no_charts")
def test_volumes_land_on_the_scan_in_other_programs(rings_on_ct, tmp_path, volume_format):
    paths = export_study(rings_on_ct, tmp_path, volume_format=volume_format, movie=False)
    labels, density = (
        SimpleITK.ReadImage(next(path for path in paths if path.name.startswith(name)))
        for name in ("labels", "density")
    )

    def at_landmarks(image, phase):
        if image.GetDimension() == 4:
            volume = image[:, :, :, phase]
        else:
            volume = SimpleITK.VectorIndexSelectionCast(image, phase)
        points = rings_on_ct.landmarks.coords[phase].tolist()
        return np.array([volume[volume.TransformPhysicalPointToIndex(point)] for point in points])

    assert (at_landmarks(labels, 2) == rings_on_ct.labels).mean() > 0.9
    assert (at_landmarks(density, 2) > 0).mean() > 0.9


def test_an_existing_file_is_refused_before_any_work(rings, tmp_path):
    (tmp_path / "motion.csv").write_text("mine")
    with pytest.raises(AlreadyExists, match=r"motion\.csv"):
        export_study(rings, tmp_path, progress=lambda *_: pytest.fail("the work began"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.usefixtures("no_charts")
def test_a_cancelled_export_changes_nothing(rings, tmp_path):
    def cancel(done, step):
        if done > 0.5:
            raise Cancelled

    (tmp_path / "motion.csv").write_text("mine")
    with pytest.raises(Cancelled):
        export_study(rings, tmp_path, overwrite=True, progress=cancel)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_clear_errors_for_a_wrong_place_or_an_unfinished_study(rings, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(FileError, match="taken: is a file"):
        export_study(rings, tmp_path / "taken")
    with pytest.raises(InputError, match="Run the analysis"):
        export_study(Study.of(rings.landmarks), tmp_path)


def test_specimens_are_aligned_and_get_no_cycle(tmp_path):
    rng = np.random.default_rng(0)
    coords = rng.normal(0, 20, (12, 2)) + rng.normal(0, 0.1, (9, 12, 2))
    scattered = LandmarkSequence(coords + rng.normal(0, 500, (9, 1, 2)), ordering="specimens")
    names = {path.name for path in export_study(Study.of(scattered).segmented(), tmp_path)}
    assert not names & {"motion.gif", "motion-curves.csv"}
    assert pd.read_csv(tmp_path / "motion-landmarks.csv")["amplitude"].max() < 1


def test_a_study_of_outliers_alone_still_has_a_report(rings, tmp_path):
    export_study(editing.move(rings, range(90), 0), tmp_path, movie=False)
    assert "in no segment: 90" in report_text(tmp_path)


@pytest.mark.usefixtures("no_charts")
def test_only_a_segment_at_rest_is_marked_as_within_noise(tmp_path):
    landmarks = stent_landmarks(rings=1, count=100, noise=0.1)
    landmarks = replace(landmarks, uncertainty=np.full(landmarks.missing.shape, 0.16))
    study = Study.of(landmarks, n_segments=2).segmented()
    export_study(editing.rename(study, study.labels[landmarks.labels == 2][0], "Spine"), tmp_path)
    (marked,) = (row for row in report_text(tmp_path).split("<tr>") if "within noise" in row)
    assert "Spine" in marked


@pytest.mark.usefixtures("no_charts")
def test_the_limits_of_tracking_are_reported_but_no_file_name(rings_on_ct, tmp_path):
    notes = ["Only motion within the slices was measured.", "Doe_Jane.csv: a row was empty."]
    uncertainty = np.full(rings_on_ct.landmarks.missing.shape, 0.1)
    landmarks = replace(rings_on_ct.landmarks, notes=notes, uncertainty=uncertainty)
    export_study(replace(rings_on_ct, landmarks=landmarks), tmp_path, volume_format=None)
    assert notes[0] in report_text(tmp_path)
    assert "Doe_Jane" not in report_text(tmp_path)


@pytest.mark.usefixtures("no_charts")
def test_the_study_that_is_handed_over_names_no_files(boxes_study, tmp_path):
    names = [f"DOE_JANE_{number}" for number in range(75)]
    landmarks = replace(
        boxes_study.landmarks, example_names=names, ordering="cycle", notes=["DOE.txt: left out"]
    )
    export_study(replace(boxes_study, landmarks=landmarks), tmp_path, movie=False)
    assert b"DOE" not in zipfile.ZipFile(tmp_path / "study.shapemap").read("study.json")


def test_a_second_export_into_a_folder_is_refused_while_the_first_runs(rings, tmp_path):
    def meanwhile(share, step):
        if share > 0:
            with pytest.raises(FileError, match="another run"):
                export_study(rings, tmp_path, overwrite=True)
            raise Cancelled

    with pytest.raises(Cancelled):
        export_study(rings, tmp_path, progress=meanwhile)
    assert not list(tmp_path.iterdir())
