import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

HEAVY = {"numpy", "scipy", "pandas", "matplotlib", "numba", "dask", "napari", "qtpy"}


@pytest.mark.parametrize("arguments", [["--help"], ["segment", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    script = "from napari_shapemaps.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, *arguments]
    run = subprocess.run(command, capture_output=True, check=True, encoding="utf-8")
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "Usage" in run.stdout
    assert "typer" in imported
    assert not imported & HEAVY


def test_version(shapemaps):
    assert shapemaps("--version").out == f"napari-shapemaps {version('napari-shapemaps')}\n"


def test_an_error_is_one_line_in_which_names_stay_text(shapemaps):
    Path("[bold]notes.csv").write_text("nothing,here\n1,2\n")
    run = shapemaps("segment", "[bold]notes.csv", "--out", "results")
    assert run.status == 1
    assert run.err.startswith("Error: [bold]notes.csv")
    assert run.err.count("\n") == 1
    assert not Path("results").exists()


def test_a_missing_file_is_a_usage_error(shapemaps):
    run = shapemaps("segment", "absent.csv", "--out", "results")
    assert run.status == 2
    assert "absent.csv" in run.err


def test_view_needs_a_display(shapemaps):
    run = shapemaps("view")
    assert (run.status, "no display" in run.err) == (1, True)


def test_a_thread_count_that_is_no_number_is_named(shapemaps, phantom_files, monkeypatch):
    monkeypatch.setenv("SHAPEMAPS_THREADS", "auto")
    run = shapemaps("segment", phantom_files.landmarks, "--out", "results")
    assert (run.status, "SHAPEMAPS_THREADS is 'auto'" in run.err) == (1, True)


def test_an_option_that_a_study_would_ignore_is_refused(shapemaps):
    Path("case.shapemap").touch()
    run = shapemaps("segment", "case.shapemap", "--set", "ordering=cycle", "--out", "results")
    assert (run.status, "--set" in run.err) == (1, True)


def test_a_killed_export_leaves_nothing_behind(shapemaps, phantom_files, monkeypatch):
    def killed(*_):
        assert list(Path("results").iterdir())
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("napari_shapemaps.report.export.write_report", killed)
    run = shapemaps("segment", phantom_files.landmarks, "--out", "results")
    assert (run.status, list(Path("results").iterdir())) == (128 + signal.SIGTERM, [])
