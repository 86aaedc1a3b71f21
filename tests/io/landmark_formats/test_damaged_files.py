import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib import format as npy

from napari_shapemaps import (
    read_landmarks,
    write_landmarks,
)
from napari_shapemaps.errors import FileError
from napari_shapemaps.io import is_landmark_file
from tests.io.landmark_samples import (
    ASF,
    IBUG,
    IDAV,
    MORPHOLOGIKA,
    TEXTS,
    TRC,
    c3d_bytes,
    read,
    saved,
)

ANSWERS = {"face.asf": {"size": "40 30"}, "matrix.txt": {"layout": "rows-xyxy"}}
SNIPPETS = [b"", b"\n", b"\0", b"\xff", b"-", b",", b"\t", b'"', b"e999", b"nan", b"9" * 12, b"="]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    landmarks = read(folder, "long.csv")
    np.save(folder / "a.npy", landmarks.coords)
    write_landmarks(landmarks, folder / "a.npz")
    write_landmarks(landmarks, folder / "a.xlsx")
    for name in TEXTS:
        saved(folder, name)
    saved(folder, "a.c3d", c3d_bytes())
    (folder / "altered").mkdir()
    return folder


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*TEXTS, "a.npz", "a.npy", "a.xlsx", "a.c3d"])
@given(
    place=st.integers(0, 10**6),
    cut=st.sampled_from([0, 1, 7, 10**6]),
    snippet=st.sampled_from(SNIPPETS),
)
def test_a_cut_or_altered_file_gives_landmarks_or_our_error(originals, name, place, cut, snippet):
    whole = (originals / name).read_bytes()
    start = place % len(whole)
    content = whole[:start] + snippet + whole[start + cut :]
    path = saved(originals / "altered", name, content)
    assert is_landmark_file(path) in (True, False)
    try:
        assert read_landmarks(path, **ANSWERS.get(name, {})).coords.size
    except FileError as error:
        assert str(error).startswith(name)
        assert error.line is None or 1 <= error.line <= len(content.splitlines()) + 1


@pytest.mark.parametrize(
    "name", [name for name in TEXTS if not name.endswith((".json", ".mps", ".pp"))]
)
def test_a_word_among_the_numbers_is_found_on_its_line(tmp_path, name):
    text = TEXTS[name]
    last = {"skulls.txt": "5 6", "face.asf": "0.25", "points.fcsv": "2,3,0", "wings.tps": "2 8"}
    last |= {"long.csv": "8.25", "rat.csv": "5,6", "slicer.csv": "0,0,0,0", "skull.pts": "9999"}
    last |= {"fish.txt": "-10", "gait.csv": "7.5"}
    place = text.rindex(last[name]) if name in last else max(map(text.rfind, "0123456789"))
    with pytest.raises(FileError, match="is not a number") as refusal:
        read(tmp_path, name, f"{text[:place]}q{text[place:]}", **ANSWERS.get(name, {}))
    assert refusal.value.line == text[:place].count("\n") + 1


@pytest.mark.parametrize("name", ["points.mrk.json", "points.mps"])
def test_broken_markup_is_found_on_its_line(tmp_path, name):
    with pytest.raises(FileError, match="line 6: is damaged"):
        read(tmp_path, name, "\n".join(TEXTS[name].splitlines()[:6])[:-3])


def boastful_files(folder):
    billion = str(10**9)
    header = io.BytesIO()
    shape = {"descr": "<f8", "fortran_order": False, "shape": (1, 10**9, 3)}
    npy.write_array_header_1_0(header, shape)
    with zipfile.ZipFile(folder / "a.npz", "w") as archive:
        archive.writestr("coords.npy", header.getvalue())
    for name in ("bomb.npz", "bomb.xlsx"):
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr("coords.npy", b"")
            archive.filelist[0].file_size = 10**11
    contents = {
        "a.npy": header.getvalue(),
        "a.tps": f"LM={billion}\n1 2\n",
        "a.nts": "1 30000 100000 0 DIM=2\n1 2\n",
        "a.txt": MORPHOLOGIKA.replace("]\n2", "]\n40000", 2),
        "b.txt": f"point\n{billion}\n1 2 3\n",
        "a.pts": IBUG.replace(" 2\n", f" {billion}\n"),
        "b.pts": IDAV.replace("\n2\n", f"\n{billion}\n"),
        "a.asf": ASF.replace("\n2\n", f"\n{billion}\n"),
        "a.trc": TRC.replace("60\t2\t2", f"60\t2\t{billion}"),
        "a.fcsv": f"# Fiducial List file a\n# numPoints = {billion}\na,1,2,3,1,1\n",
        "a.csv": "frame,landmark,x,y\n" + "".join(f"{n},{n},1,2\n" for n in range(32_000)),
    }
    for name, content in contents.items():
        saved(folder, name, content)
    return sorted(folder.iterdir())


UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from napari_shapemaps import ShapeMapsError, read_landmarks
for path in sys.argv[1:]:
    try:
        print(read_landmarks(path))
    except ShapeMapsError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_billion_declared_landmarks_are_refused_within_2_gb(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each thread reserves address space
    paths = boastful_files(tmp_path)
    command = [sys.executable, "-c", UNDER_A_CAP, *paths]
    answers = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for path, answer in zip(paths, answers.splitlines(), strict=True):
        assert answer.startswith(path.name)
        assert "the limit is" in answer
