"""Accuracy, intervals and speed of the vessel's figures, on synthetic sacs of random shape.

python -m benchmarks.vessels [--cases 12] [--first-seed 1000] [--data ../shared/data]

Half of the sacs lie in synthetic abdomens. The others are painted into real CTs, if `--data` holds
them. No real aneurysm is among them.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import napari_shapemaps as sm
from benchmarks.rescans import VESSELS
from napari_shapemaps.samples import Aneurysm, Patient, Scanner, device_phantom, implant_device
from napari_shapemaps.vectors import arc_lengths

XYZ = ["x_mm", "y_mm", "z_mm"]
HOSTS = ("chest-arterial", "chest-sharp", "chest-calcified")


def in_abdomen(seed):
    rng = np.random.default_rng([seed, 5])
    pixel = rng.uniform(0.65, 0.85)
    plain = {"design": "abdominal", "pattern": "zigzag", "thrombus": 0, "ovality": 0.04}
    patient = Patient.random(seed, aneurysm=Aneurysm.random(seed), **plain)
    spacing = (pixel, pixel, rng.choice([0.8, 1, 1.5, 2]))
    return device_phantom(patient, Scanner.random(seed, phases=1, spacing=spacing, blur=0.5))


def in_real_ct(seed, data):
    name, rng = HOSTS[seed % len(HOSTS)], np.random.default_rng([seed, 6])
    radius, course = VESSELS[name]
    sac = Aneurysm.random(seed, diameter=rng.uniform(42, 62), towards=rng.uniform(40, 100))
    rings = int(min((arc_lengths(np.array(course))[-1] - 25) // 15.5, 9))
    patient = Patient("tube", seed, rings=rings, wire=(0.55, 0.5), calcium=0, aneurysm=sac)
    host = sm.read_volumes(data / "real-ct" / f"{name}.nii.gz")
    return implant_device(host, course, radius, patient)


def misses(truth, vessel):
    """Rows of a figure's name, its error and its stated error."""
    sac, seal, wall = vessel.sac.iloc[0], vessel.seals.iloc[0], vessel.walls[0]
    # A synthetic aorta has no sharp bifurcation, so volumes are compared down to the sac's end.
    stop = min(sac.to_mm, wall.along_of(truth.centreline[-30]))
    first, last = wall.axis.station_at(sac.from_mm), wall.axis.station_at(stop)
    below = wall.areas[last : wall.axis.station_at(sac.to_mm)].sum() * wall.axis.along[1] / 1000
    percent = 100 / truth.volume_between(*wall.centreline[[first, last]])
    yield "diameter, mm", sac.diameter_mm - truth.diameter, sac.diameter_error_mm
    yield "volume, %", (sac.volume_ml - below) * percent - 100, sac.volume_error_ml * percent
    if truth.ostia:  # in a real CT, the neck is the patient's own and has no truth
        yield "proximal seal, mm", seal.length_mm - truth.seal, seal.length_error_mm
        for row in vessel.seals[1:].itertuples():
            miss = row.length_mm - truth.distal_seals.get(row.branch, np.nan)
            yield "distal seal, mm", miss, row.length_error_mm
    if vessel.lumens:
        ostia = vessel.ostia.drop_duplicates("name").set_index("name").reindex(list(truth.ostia))
        for name, row in ostia.iterrows():
            miss = np.linalg.norm(row[XYZ].to_numpy(float) - truth.ostia[name])
            yield "ostium, mm", miss, row.position_error_mm


def scored(phantom):
    start = time.process_time()
    device = sm.find_device(phantom.volumes)
    sm.measure_device(phantom.volumes, device)
    middle = time.process_time()
    vessel = sm.measure_vessel(phantom.volumes, device)
    seconds = {"device": middle - start, "vessel": time.process_time() - middle}
    return list(misses(phantom.sac, vessel)), seconds


def summary(table):
    def figures(rows):
        size = rows.error.abs()
        return pd.Series(
            {
                "count": len(rows),
                "not found": size.isna().sum(),
                "bias": rows.error.mean(),
                "median error": size.median(),
                "largest error": size.max(),
                "median stated": rows.stated.median(),
                "inside, %": 100 * (size <= rows.stated)[size.notna()].mean(),
            }
        )

    return table.groupby(["setting", "figure"])[["error", "stated"]].apply(figures).round(2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    settings = {"synthetic abdomen": in_abdomen}
    if (options.data / "real-ct").is_dir():
        settings["real chest"] = lambda seed: in_real_ct(seed, options.data)
    rows, times = [], []
    for setting, make in settings.items():
        for seed in range(options.first_seed, options.first_seed + options.cases):
            try:
                found, seconds = scored(make(seed))
            except sm.NoDevice:
                print(f"{setting}, seed {seed}: no device was found")
                continue
            rows += [(setting, *row) for row in found]
            times.append(seconds)
    print(summary(pd.DataFrame(rows, columns=["setting", "figure", "error", "stated"])).to_string())
    print("Median seconds of CPU:", pd.DataFrame(times).median().round(2).to_dict())


if __name__ == "__main__":
    main()
