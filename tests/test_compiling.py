from napari_shapemaps.compiling import compiled


def test_a_loop_runs_although_it_cannot_be_cached():
    # Source without a file has no place for a cache, like a read-only package without a home.
    names = {}
    exec("def twice(x): return 2 * x", names)
    assert compiled(fastmath=True)(names["twice"])(21) == 42
