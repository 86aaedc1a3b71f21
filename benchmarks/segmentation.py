"""The paper's experiments on our stand-ins: the default beside the published method and others.

python benchmarks/segmentation.py DATA [EXPERIMENT ...]

DATA holds the folders hopkins, adelaide and mocap. Times are CPU times once compiled, and memory is
the peak that one case allocates; set OMP_NUM_THREADS=1.
"""

import argparse
import time
import tracemalloc
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import SpectralClustering

import napari_shapemaps as sm
from napari_shapemaps.maps.settings import MAX_LANDMARKS
from napari_shapemaps.measures import compare_labels, spatial_clusters
from napari_shapemaps.samples import four_boxes
from napari_shapemaps.samples.stent import stent_landmarks

SEEDS = range(1, 7)


def mistracked(seed):
    stent, rng = stent_landmarks(seed), np.random.default_rng(seed)
    bad = rng.random(stent.n_landmarks) < 0.1
    coords = stent.coords + bad[:, None] * rng.normal(size=stent.coords.shape)
    return replace(stent, coords=coords, labels=stent.labels * ~bad)


def with_gaps(seed):
    stent = stent_landmarks(seed)
    lost = np.random.default_rng(seed).random(stent.missing.shape) < 0.1
    return replace(stent, coords=np.where(lost[..., None], np.nan, stent.coords))


def scenes(folder):
    return [sm.read_landmarks(path) for path in sorted(folder.glob("*.npz"))]


def walks(folder):
    """Only the bodies with three markers or more get a label."""
    for path in sorted(folder.glob("*.trc")):
        markers = sm.read_landmarks(path)
        table = pd.read_csv(folder / f"{path.stem}_segments.csv", index_col="marker")
        bodies = table["body"][list(markers.names)]
        labels = pd.factorize(bodies.where(bodies.map(bodies.value_counts()) >= 3))[0] + 1
        yield replace(markers, labels=labels)


EXPERIMENTS = {
    "boxes": lambda data: [four_boxes(seed) for seed in SEEDS],
    "stent": lambda data: [stent_landmarks(seed) for seed in SEEDS],
    "noisy": lambda data: [stent_landmarks(seed, noise=0.2) for seed in SEEDS],
    "weak": lambda data: [stent_landmarks(seed, noise=0.2, motion=0.5) for seed in SEEDS],
    "outliers": lambda data: [mistracked(seed) for seed in SEEDS],
    "gaps": lambda data: [with_gaps(seed) for seed in SEEDS],
    "mocap": lambda data: list(walks(data / "mocap")),
    "hopkins": lambda data: scenes(data / "hopkins"),
    "adelaide": lambda data: scenes(data / "adelaide"),
    "2000-landmarks": lambda data: [stent_landmarks(1, count=2_001)],
    "20000-landmarks": lambda data: [stent_landmarks(1, count=20_000)],
    "500-examples": lambda data: [stent_landmarks(1, phases=500)],
    "5000-examples": lambda data: [stent_landmarks(1, phases=5_000)],
}
CAMERA = ("hopkins", "adelaide")
WITH_OUTLIERS = ("outliers", "adelaide")


def spectral_clusters(landmarks, count):
    """scikit-learn's spectral clustering of each landmark's displacements from its mean."""
    moves = np.nan_to_num(landmarks.coords - np.nanmean(landmarks.coords, 0))
    method = SpectralClustering(count, affinity="nearest_neighbors", random_state=0)
    with warnings.catch_warnings(action="ignore"):  # well-separated parts disconnect its graph
        return method.fit_predict(moves.swapaxes(0, 1).reshape(landmarks.n_landmarks, -1)) + 1


def methods_for(experiment, largest):
    """Each takes landmarks and a count, and returns labels or a `Segmentation`."""
    model = "camera" if experiment in CAMERA else "similarity"
    rule = "density" if experiment in WITH_OUTLIERS else "none"
    methods = {
        "default": lambda case, n: sm.segment(sm.compute_shape_map(case, model), n),
        "default, count not given": lambda case, n: sm.segment(sm.compute_shape_map(case, model)),
        "published": lambda case, n: sm.segment(
            sm.compute_shape_map(case, preset="published"), n, outliers=rule
        ),
        "spatial k-means": spatial_clusters,
        "spectral clustering": spectral_clusters,
    }
    if largest.n_landmarks > MAX_LANDMARKS["published"] or largest.n_examples >= 500:
        del methods["published"]
    return methods


def is_right(truth, labels):
    matches = compare_labels(truth, labels).matches | {0: 0}
    return np.array([matches.get(label, -1) for label in truth]) == labels


def measure(method, cases, experiment):
    method(cases[0].select(slice(40), slice(30)), 2)  # imports and compiles
    unlabelled = 2 if experiment == "mocap" else 0  # the arms are segments too, but not scored
    rights, sure_rights, seconds = [], [], []
    for case in cases:
        start = time.process_time()
        result = method(case, int(case.labels.max()) + unlabelled)
        seconds.append(time.process_time() - start)
        scored = case.labels > 0 if experiment == "mocap" else slice(None)
        right = is_right(case.labels, getattr(result, "labels", result))[scored]
        rights.append(right.mean())
        if isinstance(result, sm.Segmentation):
            sure_rights.extend(right[result.confidence[scored] > 0.9])
    tracemalloc.start()
    method(cases[0], int(cases[0].labels.max()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "right, %": 100 * np.mean(rights),
        "of the confident, %": 100 * np.mean(sure_rights) if sure_rights else np.nan,
        "seconds": np.mean(seconds),
        "MB": peak / 1e6,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("experiments", nargs="*", help=f"any of: {', '.join(EXPERIMENTS)}")
    arguments = parser.parse_args()
    for experiment in arguments.experiments or EXPERIMENTS:
        cases = EXPERIMENTS[experiment](arguments.data)
        methods = methods_for(experiment, max(cases, key=lambda case: case.coords.size))
        rows = {name: measure(method, cases, experiment) for name, method in methods.items()}
        print(f"\n{experiment} ({len(cases)} cases)")
        print(pd.DataFrame(rows).T.to_string(float_format="%.2f", na_rep=""), flush=True)


if __name__ == "__main__":
    main()
