"""How much each named constant matters: the accuracy with it halved and doubled.

python -m benchmarks.constants {map,finding,measuring,vessel,visits} [--data DATA] [--cases 3]

DATA is the folder of public data sets. It adds recorded tracks to the map's cases, and makes one
case in three a real CT for the others. Set OMP_NUM_THREADS=1.
"""

import argparse
import ast
import pkgutil
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from numba.core.dispatcher import Dispatcher

import napari_shapemaps as sm
from benchmarks import devices, segmentation, vessels, visits
from napari_shapemaps.samples import Patient, Scanner, device_phantom
from napari_shapemaps.visits import measure_change
from tests.device.true_figures import compared

FIRST_SEED = 8000


def of_map(data, count):
    grafts = [
        *segmentation.grafts("thoracic", 0.03)[:3],
        *segmentation.random_grafts(count=2 * count),
    ]
    sets = {"grafts": grafts} | segmentation.recorded(data)
    sets.pop("hopkins, thinned", None)

    def right(name, case):
        shape_map, true_count = segmentation.map_of(name, case), segmentation.count_of(name, case)
        runs = (sm.segment(shape_map, given) for given in (None, true_count))
        return 100 * np.mean([segmentation.is_right(name, case, run.labels) for run in runs])

    return lambda: {
        f"{name}, %": np.mean([right(name, it) for it in some[:: 4 if name == "hopkins" else 1]])
        for name, some in sets.items()
    }


def static_scans(data, count):
    return [
        vessels.in_real_ct(seed, data) if data and at % 3 == 1 else vessels.in_abdomen(seed)
        for at, seed in enumerate(range(FIRST_SEED, FIRST_SEED + count))
    ]


def of_finding(data, count):
    def scored(phantom):
        truth, device = phantom.truth, sm.find_device(phantom.volumes)
        centres = np.reshape([ring.centre for ring in device.rings], (-1, 3))
        found = len(devices.matched(centres, truth.ring_centres[0])[0])
        return {
            "rings right, %": 100 * found / (len(truth.rings) + len(centres) - found),
            "wire found, %": 100 * devices.share_within(truth.wire[0], device.points),
            "lines true, %": 100 * devices.share_within(device.points, truth.wire[0]),
        }

    scans = static_scans(data, count)
    return lambda: pd.DataFrame(map(scored, scans)).mean().to_dict()


def of_measuring(data, count):
    cases = []
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        patient = Patient.random(seed, design="tube", pattern="zigzag", packing="apart")
        scan = device_phantom(patient, Scanner.random(seed, field="device"))
        cases.append((scan, sm.find_device(scan.volumes)))
    return lambda: summed_up(
        row
        for scan, device in cases
        for row in compared(scan.truth, sm.measure_device(scan.volumes, device))
        .query("column in ('diameter_mm', 'pulsatility_mm', 'amplitude_mm')")
        .filter(["column", "error", "stated"])
        .itertuples(index=False)
    )


def of_vessel(data, count):
    cases = [(scan, sm.find_device(scan.volumes)) for scan in static_scans(data, count)]
    return lambda: summed_up(
        row
        for scan, device in cases
        for row in vessels.misses(scan.sac, sm.measure_vessel(scan.volumes, device))
    )


def of_visits(data, count):
    pairs = [
        (partial(visits.real_pair, data) if data and at % 3 == 1 else visits.synthetic_pair)(
            at, seed
        )
        for at, seed in enumerate(range(FIRST_SEED, FIRST_SEED + count))
    ]
    cases = [
        (it, visits.examined(it.before.volumes), visits.examined(it.after.volumes)) for it in pairs
    ]
    return lambda: summed_up(
        row
        for pair, first, later in cases
        for row in visits.ring_errors(measure_change(first, later), first, pair)
    )


def summed_up(rows):
    """Of rows of a figure's name, its error and its stated error."""
    table = pd.DataFrame(rows, columns=["figure", "error", "stated"])
    sizes = table["error"].abs()
    counts = {"figures": sizes.count(), "inside, %": 100 * (sizes <= table["stated"]).mean()}
    return counts | sizes.groupby(table["figure"]).mean().dropna().to_dict()


SUBJECTS = {
    "map": (of_map, ["motion", "maps", "segments"]),
    "finding": (of_finding, ["device.detect"]),
    "measuring": (of_measuring, ["device.track", "device.measure"]),
    "vessel": (of_vessel, ["vessel"]),
    "visits": (of_visits, ["visits"]),
}


def constants_of(package):
    """The module and name of each number, or set of them, at the top of one of its files."""
    package = import_module(f"napari_shapemaps.{package}")
    for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        module = import_module(found.name)
        for statement in ast.parse(Path(module.__file__).read_text()).body:
            targets = ast.Tuple(getattr(statement, "targets", []))
            for name in (node.id for node in ast.walk(targets) if isinstance(node, ast.Name)):
                if times(vars(module)[name], 1) is not None:
                    yield found.name, name


def times(value, factor):
    """None for what is neither a number, nor a tuple or dict of numbers."""
    if type(value) in (int, float):
        return round(value * factor) if isinstance(value, int) else value * factor
    if type(value) is tuple:
        parts = tuple(times(each, factor) for each in value)
        return None if None in parts else parts
    if type(value) is dict and (parts := times(tuple(value.values()), factor)):
        return dict(zip(value, parts, strict=True))
    return None


@cache
def scorer(subject, data, count):
    return SUBJECTS[subject][0](data, count)


def scaled(setting, change):
    """The figures with one constant scaled, wherever it was imported or compiled in."""
    (path, name, factor), score = change, scorer(*setting)
    usual = vars(import_module(path))[name]
    value = times(usual, factor)
    own = [vars(it) for path, it in list(sys.modules.items()) if path.startswith(sm.__name__)]
    with ExitStack() as patches:
        for names in (names for names in own if names.get(name) is usual):
            kernels = {key: it for key, it in names.items() if isinstance(it, Dispatcher)}
            changed = {name: value}
            if any(name in it.py_func.__code__.co_names for it in kernels.values()):
                changed |= {
                    key: type(it)(it.py_func, targetoptions=it.targetoptions)
                    for key, it in kernels.items()
                }
            patches.enter_context(patch.dict(names, changed))
        try:
            return score()
        except Exception as error:  # some constants are sizes that others rely on
            return {"fails": type(error).__name__}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("subject", choices=SUBJECTS)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--cases", type=int, default=3)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    setting = options.subject, options.data, options.cases
    found = [each for package in SUBJECTS[options.subject][1] for each in constants_of(package)]
    changes = [(*constant, factor) for constant in found for factor in (0.5, 2)]
    usual = scorer(*setting)()
    print(pd.Series(usual).round(3).to_string(), "\nFigures that move by a hundredth or more:")
    with ProcessPoolExecutor(options.workers) as pool:
        results = pool.map(partial(scaled, setting), changes)
        for (path, name, factor), figures in zip(changes, results, strict=True):
            moved = [
                f"{key} {value:.3g}" if key in usual else f"{key} {value}"
                for key, value in figures.items()
                if key not in usual or not np.isclose(value, usual[key], 0.01, 0.001)
            ]
            print(f"{path.rpartition('.')[2]}.{name} × {factor}:", "; ".join(moved), flush=True)


if __name__ == "__main__":
    main()
