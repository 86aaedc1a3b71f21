from napari_shapemaps.io import natural_key


def test_numbers_sort_by_value_and_letters_ignore_case():
    names = ["2", "10", "Phase 5", "phase 10", "phase 10b", "T00"]
    assert sorted(set(names), key=natural_key) == names
