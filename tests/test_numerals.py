import pytest

from napari_shapemaps.numerals import typed_numbers


@pytest.mark.parametrize(
    "text", ["0.8,0.8,1", "0.8, 0.8, 1", "0,8 0,8 1", "0,8;0,8;1", "(0.8 x 0.8 × 1)", "[.8 8e-1 1]"]
)
def test_numbers_as_people_type_them(text):
    assert typed_numbers(text) == [0.8, 0.8, 1]


def test_two_corners_are_not_taken_for_two_large_numbers():
    assert typed_numbers("-10,100,100 50,200,300") == [-10, 100, 100, 50, 200, 300]


@pytest.mark.parametrize("text", ["", "1 a", "1 nan", "1e999"])
def test_anything_else_gives_none(text):
    assert typed_numbers(text) == []
