import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from openpyxl import load_workbook

from napari_shapemaps.errors import FileError
from napari_shapemaps.io import read_table, write_table
from tests.io.landmark_samples import (
    NAN,
    saved,
)

CLEAN = "specimen,group,mass\n007,NA,1.5\n008,b,\n010,b,1200.25\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "# " + CLEAN,
        "\ufeffMasses\r\n\r\n" + CLEAN.replace(",", "\t").replace("\n", "\t\r\n"),
        "# Exported: today\nDetails,,Values\n" + CLEAN + ",,\nTotal,,1201.75\n",
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace("mass\n", "mass \n,,(g)\n").replace("b,\n", "b\xa0,n/a\n\n"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    table = read_table(saved(tmp_path, "a.csv", text))
    assert list(table) == ["specimen", "group", "mass"]
    assert table["specimen"].tolist() == ["007", "008", "010"]
    assert table["group"].tolist() == ["NA", "b", "b"]
    assert_array_equal(table["mass"], [1.5, NAN, 1200.25])


def test_an_accent_is_spelled_one_way(tmp_path):
    table = read_table(saved(tmp_path, "a.csv", "group,mass\ne\u0301,1\n\xe9,2\n"))
    assert table["group"].tolist() == ["\xe9", "\xe9"]


def test_a_header_may_be_sparser_or_fuller_than_its_rows(tmp_path):
    indexed = read_table(saved(tmp_path, "a.csv", ",a,b\n0,x,y\n1,z,w\n"))
    assert list(indexed) == ["column 1", "a", "b"]
    optional = read_table(saved(tmp_path, "a.csv", "case,ct,seeds\na,a.nii,\nb,b.nii\n"))
    assert optional["case"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "is empty"),
        (b"\n", "holds no table"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
        (CLEAN + "011,b,heavy\n", "line 5: 'heavy' is not a number"),
        (CLEAN.replace("group", "mass"), "line 1: has two columns named 'mass'"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(FileError, match=message):
        read_table(saved(tmp_path, "a.csv", text))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_text_stays_text_and_comes_back(tmp_path, suffix):
    texts = ["=1+1", "@sum", "-left", "+a", "'=quoted", "a,b"]
    path = tmp_path / f"a{suffix}"
    write_table(pd.DataFrame({"=name": texts, "value": np.arange(6) - 2.5}), path)
    if suffix == ".xlsx":
        assert {cell.data_type for cell in load_workbook(path).active["A"]} == {"s"}
    else:
        assert not any(line[0] in "=@+-" for line in path.read_text().splitlines())
    assert read_table(path).to_dict("list") == {"=name": texts, "value": [*np.arange(6) - 2.5]}


@pytest.mark.parametrize(("heading", "start"), [("Angle (°)", b"\xef\xbb\xbf"), ("angle", b"ang")])
def test_excel_is_told_the_encoding_where_it_matters(tmp_path, heading, start):
    write_table(pd.DataFrame({heading: [1.5], "b": [2]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_bytes().startswith(start)
    assert list(pd.read_csv(tmp_path / "a.csv")) == [heading, "b"]
