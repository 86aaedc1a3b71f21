"""Segments and maps against known truth, beside the published method and others.

python -m benchmarks.segmentation [--data DATA] [TABLE ...]

DATA holds the folders hopkins, adelaide, driving and mocap; without it, only synthetic cases run.
Times are CPU times once compiled; set OMP_NUM_THREADS=1.
"""

import argparse
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from sklearn.cluster import SpectralClustering

import napari_shapemaps as sm
from napari_shapemaps.measures import compare_labels, spatial_clusters
from napari_shapemaps.samples import Patient, Scanner, device_truth, four_boxes
from napari_shapemaps.samples.stent import stent_landmarks
from tests.scenes import hinged_chain, sliding_rings

SEEDS = range(4001, 4007)


def grafts(design, noise, **choices):
    truths = (device_truth(Patient(design, seed=seed, **choices)) for seed in SEEDS)
    return [truth.landmarks(count=560, noise=noise) for truth in truths]


def random_grafts(first_seed=4001, count=18):
    """Of any design with up to 26 rings, at 0.01 to 0.05 mm and with 20 to 50 landmarks a ring."""
    found, seed = [], first_seed
    while len(found) < count:
        rng = np.random.default_rng(seed)
        patient = Patient.random(
            seed, pattern=str(rng.choice(["zigzag", "zigzag", "saddle", "hoop"]))
        )
        truth = device_truth(patient, Scanner(phases=int(rng.choice([8, 10, 20]))))
        if len(truth.rings) <= 26:
            landmarks, noise = len(truth.rings) * rng.integers(20, 50), 0.01 * 5 ** rng.random()
            found.append(truth.landmarks(count=int(landmarks), noise=noise))
        seed += 1
    return found


def chains(scene, low, high, **noise):
    """Eight parts, whose seven joints move by amounts from `low` to `high`."""
    rngs = map(np.random.default_rng, SEEDS)
    made = (scene(rng, rng.permutation(np.geomspace(low, high, 7)), **noise) for rng in rngs)
    return [sm.LandmarkSequence(coords, labels=labels) for coords, labels in made]


def mistracked(seed):
    stent, rng = stent_landmarks(seed), np.random.default_rng(seed)
    bad = rng.random(stent.n_landmarks) < 0.1
    coords = stent.coords + bad[:, None] * rng.normal(size=stent.coords.shape)
    return replace(stent, coords=coords, labels=stent.labels * ~bad)


def with_gaps(seed):
    stent = stent_landmarks(seed)
    lost = np.random.default_rng(seed).random(stent.missing.shape) < 0.1
    return replace(stent, coords=np.where(lost[..., None], np.nan, stent.coords))


def walks(folder):
    """Only the bodies with three markers or more get a label."""
    for path in sorted(folder.glob("*.trc")):
        markers = sm.read_landmarks(path)
        table = pd.read_csv(folder / f"{path.stem}_segments.csv", index_col="marker")
        bodies = table["body"][list(markers.names)]
        labels = pd.factorize(bodies.where(bodies.map(bodies.value_counts()) >= 3))[0] + 1
        yield replace(markers, labels=labels)


def synthetic():
    return {
        **{f"thoracic, {noise} mm": grafts("thoracic", noise) for noise in (0.01, 0.03, 0.1)},
        **{f"abdominal, {noise} mm": grafts("abdominal", noise) for noise in (0.01, 0.1)},
        "saddle rings, 0.01 mm": grafts("thoracic", 0.01, pattern="saddle"),
        "random grafts": random_grafts(),
        "hinged chain": chains(hinged_chain, 0.01, 0.15),
        "boxes": [four_boxes(seed) for seed in SEEDS],
        "loose rings, 0.2 mm": [stent_landmarks(seed, noise=0.2) for seed in SEEDS],
        "loose rings, 0.6 mm": [stent_landmarks(seed, noise=0.6) for seed in SEEDS],
        "a tenth mistracked": [mistracked(seed) for seed in SEEDS],
        "a tenth missing": [with_gaps(seed) for seed in SEEDS],
    }


def thinned(scene, seed):
    """Fewer tracks and frames, and no more than 6 to 30 tracks on the smallest body."""
    rng = np.random.default_rng(seed)
    frames = max(round(scene.n_examples * rng.uniform(0.6, 1)), 2)
    coords, labels = scene.coords[:frames], scene.labels
    kept = (rng.random(len(labels)) < 0.7) & (np.isfinite(coords[..., 0]).sum(0) >= 2)
    smallest = kept & (labels == np.bincount(labels)[1:].argmin() + 1)
    kept[rng.permutation(np.flatnonzero(smallest))[rng.integers(6, 30) :]] = False
    return sm.LandmarkSequence(coords[:, kept], labels=labels[kept])


def recorded(data, repeats=1):
    if data is None:
        return {}
    scenes = {
        name: [sm.read_landmarks(path) for path in sorted((data / name).glob("*.npz"))]
        for name in ("hopkins", "adelaide", "driving")
    }
    scenes["walking"] = list(walks(data / "mocap"))
    thin = [thinned(scene, 4001 + seed) for seed, scene in enumerate(scenes["hopkins"])]
    return {name: cases * repeats for name, cases in scenes.items()} | {"hopkins, thinned": thin}


def map_of(name, case, seed=0):
    camera = name.split(",")[0] in ("hopkins", "adelaide", "driving")
    return sm.compute_shape_map(case, "camera" if camera else "similarity", seed)


def count_of(name, case):
    return int(case.labels.max()) + 2 * (name == "walking")  # the arms are not scored


def scored(name, case):
    return case.labels > 0 if name == "walking" else slice(None)


def is_right(name, case, labels):
    matches = compare_labels(case.labels, labels).matches | {0: 0}
    return (np.array([matches.get(label, -1) for label in case.labels]) == labels)[
        scored(name, case)
    ]


def spectral_clusters(landmarks, count):
    """scikit-learn's spectral clustering of each landmark's displacements from its mean."""
    moves = np.nan_to_num(landmarks.coords - np.nanmean(landmarks.coords, 0))
    method = SpectralClustering(count, affinity="nearest_neighbors", random_state=0)
    with warnings.catch_warnings(action="ignore"):  # well-separated parts disconnect its graph
        return method.fit_predict(moves.swapaxes(0, 1).reshape(landmarks.n_landmarks, -1)) + 1


def means(experiments, measure):
    """A row for each experiment, of the means of what `measure` gives for its cases."""
    rows = {
        name: pd.DataFrame([measure(name, case, seed) for seed, case in enumerate(cases)]).mean()
        for name, cases in experiments.items()
    }
    return pd.DataFrame(rows).T


def accuracy(experiments):
    """Landmarks labelled right in %, and below it how often each confidence was right."""
    verdicts = []

    def measure(name, case, seed):
        count, start = count_of(name, case), time.process_time()
        shape_map = map_of(name, case, seed)
        given = sm.segment(shape_map, count)
        row = {"seconds": time.process_time() - start}
        for kind, found in (("count given", given), ("not given", sm.segment(shape_map))):
            right, sure = is_right(name, case, found.labels), found.confidence[scored(name, case)]
            row |= {kind: 100 * right.mean(), f"{kind}: confidence": 100 * sure.mean()}
            verdicts.append(pd.DataFrame({"kind": kind, "confidence": sure, "right": right}))
        for kind, method in (("k-means", spatial_clusters), ("spectral", spectral_clusters)):
            row[kind] = 100 * is_right(name, case, method(case, count)).mean()
        return row

    table, verdicts = means(experiments, measure), pd.concat(verdicts)
    bins = pd.cut(verdicts.confidence, [0, 0.4, 0.6, 0.8, 0.9, 0.95, 1], include_lowest=True)
    curve = verdicts.groupby(["kind", bins.rename("band")], observed=True).agg(
        landmarks=("right", "size"), confidence=("confidence", "mean"), right=("right", "mean")
    )
    return table, curve


def ablation(data):
    """Landmarks labelled right in %, with the count given, as parts of the method are left out."""

    def measure(name, case, seed):
        shape_map, count = map_of(name, case, seed), count_of(name, case)
        positions = np.nanmean(case.coords, 0)
        blind = replace(
            shape_map,
            kernel=sparse.csr_array(shape_map.kernel.shape),
            eigenvalues=np.ones(case.n_dims),
            eigenvectors=positions,
        )
        found = {
            "all": sm.segment(shape_map, count).labels,
            "positions for the map": sm.segment(blind, count).labels,
            "the map alone": fcluster(ward(shape_map.coords), count, "maxclust"),
            "positions alone": fcluster(ward(positions), count, "maxclust"),
        }
        return {key: 100 * is_right(name, case, labels).mean() for key, labels in found.items()}

    names = ("thoracic, 0.01 mm", "thoracic, 0.03 mm", "abdominal, 0.01 mm", "random grafts")
    experiments = {name: cases for name, cases in synthetic().items() if name in names}
    experiments |= recorded(data)
    return [means(experiments, measure)]


def coupling(data):
    """Rank correlation of distances with the true relative motion, and how often intervals hold."""

    def measure(name, case, seed):
        clean = truths[name.split(",")[0]][seed]
        truth = sm.measure_coupling(clean, clean.labels).relative_motion
        found = sm.measure_coupling(sm.compute_shape_map(case), case.labels)
        apart = pdist([case.coords[0, case.labels == part].mean(0) for part in found.parts])
        near, (low, high) = np.array(found.borders) != "", found.interval.T
        return {
            "map, neighbours": spearmanr(truth[near], found.map_distance[near])[0],
            "space, neighbours": spearmanr(truth[near], apart[near])[0],
            "map, all pairs": spearmanr(truth, found.map_distance)[0],
            "space, all pairs": spearmanr(truth, apart)[0],
            "intervals that hold": np.mean((low <= truth) & (truth <= high)),
        }

    truths = {design: grafts(design, 0.0) for design in ("thoracic", "abdominal")}
    noisy = {f"{d}, {noise} mm": grafts(d, noise) for d in truths for noise in (0.01, 0.03)}
    for name, chain in {
        "hinges": (hinged_chain, 0.01, 0.15),
        "slides": (sliding_rings, 0.08, 1.5),
    }.items():
        truths[name], noisy[name] = chains(*chain, noise=0.0), chains(*chain)
    return [means(noisy, measure)]


def published(data):
    """The paper's method, with the count given: landmarks labelled right in %, and seconds."""

    def measure(name, case, seed):
        start = time.process_time()
        shape_map = sm.compute_shape_map(case, preset="published")
        labels = sm.segment(shape_map, count_of(name, case), outliers="none").labels
        right = 100 * is_right(name, case, labels).mean()
        return {"right": right, "seconds": time.process_time() - start}

    names = ("thoracic, 0.01 mm", "boxes", "loose rings, 0.2 mm")
    return [means({name: cases for name, cases in synthetic().items() if name in names}, measure)]


def size(data):
    """Loose rings at 0.1 mm: landmarks labelled right in %, and seconds."""

    def measure(name, case, seed):
        start = time.process_time()
        right = 100 * is_right(name, case, sm.segment(sm.compute_shape_map(case)).labels).mean()
        return {"right": right, "seconds": time.process_time() - start}

    cases = {f"{n:,} landmarks": [stent_landmarks(1, count=n)] for n in (450, 2_000, 20_000)}
    cases |= {f"{n:,} examples": [stent_landmarks(1, phases=n)] for n in (500, 5_000)}
    return [means(cases, measure)]


TABLES = {
    "synthetic": lambda data: accuracy(synthetic()),
    "recorded": lambda data: accuracy(recorded(data, repeats=3)) if data else [],
    "ablation": ablation,
    "coupling": coupling,
    "published": published,
    "size": size,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("tables", nargs="*", help=f"any of: {', '.join(TABLES)}")
    arguments = parser.parse_args()
    for model in ("similarity", "camera"):  # imports and compiles
        sm.segment(sm.compute_shape_map(four_boxes(examples=5), model))
    for name in arguments.tables or TABLES:
        for table in TABLES[name](arguments.data):
            print(f"\n{name}\n{table.to_string(float_format='%.3f')}", flush=True)


if __name__ == "__main__":
    main()
