"""How near a ring that is drawn with two clicks comes to the true one, in synthetic scans.

python -m benchmarks.repairs --first-seed 200 --cases 24
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from napari_shapemaps.device import Branch, Device, draw_ring
from napari_shapemaps.errors import InputError
from napari_shapemaps.samples import Patient, Scanner, device_phantom

PATTERNS = ("zigzag", "z-stent", "zigzag", "saddle", "zigzag", "hoop")
ROUTINE = {"spacing": (0.75, 0.75, 2.0), "blur": 0.6}
"""Every fifth scan."""
MISS = 0.5
"""Millimetres along each axis, as a standard deviation, by which a click misses its crown."""


def drawn_rings(seed):
    """A row for each of a random tube's rings, on a centreline and radius that are a little off."""
    rng, pattern = np.random.default_rng(seed), PATTERNS[seed % len(PATTERNS)]
    patient = Patient.random(seed, design="tube", pattern=pattern, rings=3, telescoped=False)
    scanner = Scanner.random(seed, phases=1, field="device")
    phantom = device_phantom(patient, replace(scanner, **ROUTINE) if seed % 5 == 4 else scanner)
    truth = phantom.truth
    line, radii = truth.centrelines["body"][0], truth.diameters["body"][0] / 2
    body = Branch("body", line + rng.normal(0, 0.3, 3), radii * rng.uniform(0.96, 1.04))
    bare = Device(0, (), (), (), (body,), (), np.empty((0, 3)))
    for index, centre in enumerate(truth.ring_centres[0]):
        wire = truth.wire[0, truth.wire_rings == index + 1]
        side = wire[np.cos(body.tube.places(wire).angle - rng.uniform(0, 2 * np.pi)) > 0]
        heights = side @ truth.ring_axes[0, index]
        clicks = side[[heights.argmin(), heights.argmax()]] + rng.normal(0, MISS, (2, 3))
        start = time.process_time()
        try:
            device = draw_ring(phantom.volumes, bare, clicks)
        except InputError:
            yield {"pattern": pattern, "whole": False}
            continue
        (ring,), both_ways = device.rings, ((wire, device.points), (device.points, wire))
        yield {
            "pattern": pattern,
            "seconds": time.process_time() - start,
            "whole": all((KDTree(a).query(b)[0] < 1).mean() > 0.95 for a, b in both_ways),
            "diameter_mm": abs(ring.diameter - truth.ring_diameters[0, index]),
            "centre_mm": np.linalg.norm(ring.centre - centre),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=200)
    parser.add_argument("--cases", type=int, default=24)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.cases)
    rows = pd.DataFrame([row for seed in seeds for row in drawn_rings(seed)])
    print(rows.groupby("pattern")["whole"].agg(whole="sum", rings="size"))
    print(rows[["diameter_mm", "centre_mm", "seconds"]].quantile([0.5, 0.95, 1]).round(2))
