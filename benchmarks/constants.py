"""How much each constant of the segmentation matters: accuracy with it halved and doubled.

python -m benchmarks.constants [--data DATA]

DATA is as for benchmarks.segmentation. Set OMP_NUM_THREADS=1.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import napari_shapemaps as sm
from benchmarks.segmentation import count_of, grafts, is_right, map_of, random_grafts, recorded

CONSTANTS = """
PARAMETER_NATS INDEPENDENT_ERRORS LOOSE FINEST SPARE MOST_PASSES COMPONENTS REFINEMENTS
FEWEST_ANCHORS PARTS LINKS WIDE_WEIGHT MOST_DIMENSIONS FIRST_CUT ROUNDS SHAKES DOUBT BUNDLES REACH
"""
PACKAGES = tuple(f"napari_shapemaps.{name}." for name in ("motion", "maps", "segments"))


@cache
def cases(data):
    found = {"grafts": [*grafts("thoracic", 0.03)[:3], *random_grafts(count=6)]} | recorded(data)
    found.pop("hopkins, thinned", None)
    return {name: some[::4] if name == "hopkins" else some for name, some in found.items()}


def accuracy(data):
    """Landmarks labelled right in %, as the mean of the runs with and without the count."""

    def right(name, case):
        shape_map = map_of(name, case)
        runs = (sm.segment(shape_map, count) for count in (None, count_of(name, case)))
        return 100 * np.mean([is_right(name, case, found.labels) for found in runs])

    return {name: np.mean([right(name, it) for it in some]) for name, some in cases(data).items()}


def scaled(data, change):
    """The accuracy with one constant scaled, in every module that has imported it."""
    name, factor = change
    sm.segment(map_of("grafts", cases(data)["grafts"][0]))  # imports every module
    modules = [module for path, module in sys.modules.items() if path.startswith(PACKAGES)]
    with ExitStack() as patches:
        for module in modules:
            if (usual := vars(module).get(name)) is not None:
                value = round(usual * factor) if isinstance(usual, int) else usual * factor
                patches.enter_context(patch.object(module, name, value))
        return accuracy(data)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    changes = [("none", 1), *((name, by) for name in CONSTANTS.split() for by in (0.5, 2))]
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(pool.map(partial(scaled, data), changes), index=changes)
    print(table.iloc[0].round(1), "\nChange, in points:", sep="\n")
    print((table - table.iloc[0])[1:].to_string(float_format="%+.1f"))


if __name__ == "__main__":
    main()
