import os
import subprocess
import sys

import pytest

from napari_shapemaps.atomic import atomic_path, sole_writer
from napari_shapemaps.errors import FileError

WRITER = """
import sys
from napari_shapemaps.atomic import atomic_path, sole_writer
with atomic_path(sys.argv[1]) as draft:
    draft.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def write(path):
    with atomic_path(path) as draft:
        draft.write_text("whole")
    return {each.name for each in path.parent.iterdir()}


def test_a_draft_is_removed_once_its_writer_is_dead(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert len(write(tmp_path / "b.csv")) == 2
        writer.kill()
    assert write(tmp_path / "b.csv") == {"b.csv"}


def test_drafts_from_elsewhere_are_removed_after_a_day(tmp_path):
    old = [".writing-00000000-1-0000000a", ".writing-k3j_29xq", ".writing-notes"]
    for name in *old, ".writing-00000000-1-0000000b":
        (tmp_path / name).mkdir()
    for name in old:
        os.utime(tmp_path / name, (0, 0))
    assert write(tmp_path / "a") == {"a", ".writing-notes", ".writing-00000000-1-0000000b"}


def test_a_draft_has_the_permissions_of_an_ordinary_file(tmp_path):
    """On Windows a file keeps what it inherited from the folder that it was made in."""
    (tmp_path / "ordinary").mkdir()
    with atomic_path(tmp_path / "a") as draft, atomic_path(draft) as inner:
        assert inner.parent.stat().st_mode == (tmp_path / "ordinary").stat().st_mode
        inner.write_text("whole")
    assert (tmp_path / "a").read_text() == "whole"


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    write(tmp_path / "a")
    with (
        pytest.raises(FileError, match="a: cannot be written"),
        atomic_path(tmp_path / "a") as draft,
    ):
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["whole"]


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    with sole_writer(tmp_path), pytest.raises(FileError, match="another run"):
        sole_writer(tmp_path).__enter__()
    with sole_writer(tmp_path):
        pass
    assert not list(tmp_path.iterdir())
