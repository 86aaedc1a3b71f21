"""Shape and appearance models, imputation and sparse sets, beside references and peers.

python benchmarks/models.py DATA [CHECK ...] [--peers PYTHON]

DATA holds the folders hands and imm-faces. PYTHON is an interpreter that has ktch, menpo, morphops
and setuptools. Times are CPU times; set OMP_NUM_THREADS=1.
"""

import argparse
import subprocess
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import imageio.v3 as iio
import numpy as np
import pandas as pd
from models_peers import timed
from scipy.interpolate import RBFInterpolator
from scipy.stats import special_ortho_group

import napari_shapemaps as sm
from napari_shapemaps.imputation.filling import METHODS, predict_gaps
from napari_shapemaps.samples import four_boxes
from napari_shapemaps.samples.stent import stent_landmarks
from napari_shapemaps.shapes import fit_similarity
from napari_shapemaps.shapes.example_images import load_picture
from napari_shapemaps.shapes.rotations import best_rotations

PATIENCE = 30
"""Seconds after which a peer is stopped."""


def peer(python, job, **arrays):
    with TemporaryDirectory() as folder:
        source, target = Path(folder, "data.npz"), Path(folder, "result.npz")
        np.savez(source, **arrays)
        command = [python, Path(__file__).with_name("models_peers.py"), job, source, target]
        try:
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            return np.nan, None
        with np.load(target) as saved:
            return float(saved["seconds"]), saved["result"]


def difference(ours, theirs):
    """The largest between two alignments, each at unit size and turned onto one another."""
    ours, theirs = (a - a.mean(1, keepdims=True) for a in (ours, theirs))
    ours, theirs = (a / np.linalg.norm(a, axis=(1, 2), keepdims=True) for a in (ours, theirs))
    turn = best_rotations(ours.mean(0).T @ theirs.mean(0), reflect=True)  # ktch may mirror all
    return np.abs(ours @ turn - theirs).max()


def alignment(options):
    rng = np.random.default_rng(0)
    for size in (2000, 68, 2), (2000, 68, 3), (8, 451, 3), (20_000, 68, 2), (10, 20_000, 3):
        shapes = rng.normal(size=size[1:]) + 0.1 * rng.normal(size=size)
        turns = special_ortho_group.rvs(size[2], size[0], random_state=rng)
        coords = shapes @ turns * rng.uniform(1, 2, (size[0], 1, 1)) + rng.normal(size=size[2])
        landmarks = sm.LandmarkSequence(coords)
        seconds, ours = timed(lambda landmarks=landmarks: sm.align(landmarks).coords)
        row = {"size": " × ".join(map(str, size)), "ms": 1000 * seconds}
        for name in ("ktch", "menpo", "morphops") if options.peers and max(size) <= 2000 else ():
            their_seconds, theirs = peer(options.peers, name, coords=coords)
            row[f"{name}, times slower"] = their_seconds / seconds
            row[f"{name}, difference"] = np.nan if theirs is None else difference(ours, theirs)
        yield row


def hands(options):
    coords = np.loadtxt(options.data / "hands/shapes.txt").T.reshape(40, 2, 56).mT * 600
    images = [iio.imread(path) for path in sorted((options.data / "hands").glob("*.jpg"))]
    landmarks = sm.LandmarkSequence(coords)
    models = {
        "shape, scaled": sm.fit_shape_model(landmarks, tangent="scaled"),
        "shape, orthogonal": sm.fit_shape_model(landmarks),
        "combined, grey": sm.fit_appearance_model(
            landmarks, images, colour=False, tangent="scaled"
        ),
        "combined, colour": sm.fit_appearance_model(landmarks, images, tangent="scaled"),
    }
    for name, model in models.items():
        shares = " ".join(f"{share:.2%}" for share in model.variance_ratio[:5])
        yield {"model": name, "first modes": shares, "modes for 95%": model.modes_for(0.95)}


def faces(options):
    """The landmarks, their pictures, and who is in each."""
    paths = sorted((options.data / "imm-faces").glob("*.asf"))
    landmarks = replace(sm.read_landmarks(paths), ordering="specimens")
    images = np.array([iio.imread(path.with_suffix(".jpg")) for path in paths])
    return landmarks, images, np.array([path.stem[:2] for path in paths])


def whole_image_error(model, landmarks, images, example, modes):
    """Between the picture and the image drawn from the scores alone, pose and lighting aside."""
    fit = model.project(landmarks, images, example, modes)
    shape, _ = model.reconstruct(fit.scores)
    frame = model.frame
    drawn = frame.draw(fit.reconstruction[frame.owners[0] >= 0], shape)
    posed = fit_similarity(landmarks.coords[example], frame.mean).inverse().apply(frame.mean)
    seen = frame.draw(frame.texture(load_picture(landmarks, images, example), posed))
    return np.sqrt(np.nanmean((drawn - seen) ** 2))


def appearance(options):
    """Root mean square error in grey levels, with each person held out in turn."""
    landmarks, images, people = faces(options)
    rows = []
    for person in np.unique(people):
        known = landmarks.select(examples=people != person), images[people != person]
        warped, plain = (sm.fit_appearance_model(*known, warp=warp) for warp in (True, False))
        rows += [
            {
                "modes": modes,
                "appearance": warped.project(landmarks, images, example, modes).error,
                "appearance, shape from scores too": whole_image_error(
                    warped, landmarks, images, example, modes
                ),
                "eigen-images": plain.project(landmarks, images, example, modes).error,
            }
            for example in np.flatnonzero(people == person)
            for modes in (5, 20, 69)
        ]
    yield from pd.DataFrame(rows).groupby("modes").mean().reset_index().to_dict("records")


def appearance_speed(options):
    landmarks, images, _ = faces(options)
    for pixels in (10_000, None):
        model = sm.fit_appearance_model(landmarks, images, max_pixels=pixels)
        seconds, _ = timed(
            lambda p=pixels: sm.fit_appearance_model(landmarks, images, max_pixels=p)
        )
        row = {"pixels": model.frame.n_pixels, "s": seconds, "mode 1": model.variance_ratio[0]}
        row["ms to synthesise"] = 1000 * timed(lambda model=model: model.synthesise([1, 1]))[0]
        if options.peers:
            arrays = {"coords": landmarks.coords, "images": images, "spacing": model.frame.spacing}
            theirs, shares = peer(options.peers, "menpo_appearance", **arrays)
            row |= {"menpo, times slower": theirs / seconds, "menpo, mode 1": shares[0]}
        yield row


def spline_errors(mean, coords):
    """Of a thin-plate spline from the mean shape, with each landmark hidden in turn."""
    values = coords.swapaxes(0, 1)
    guesses = [
        RBFInterpolator(np.delete(mean, j, 0), np.delete(values, j, 0), smoothing=1e-6)(mean[[j]])[
            0
        ]
        for j in range(len(mean))
    ]
    return np.linalg.norm(guesses - values, axis=-1)


def imputation(options):
    """Mean error with each landmark hidden in turn, in examples that were held out."""
    landmarks, _, people = faces(options)
    cases = {
        "faces, px": [(landmarks, people == person) for person in np.unique(people)],
        "boxes, px": [(four_boxes(seed), np.arange(75) >= 34) for seed in range(4)],
        "stent, mm": [(stent_landmarks(seed), np.arange(8) == seed) for seed in range(4)],
    }
    for name, splits in cases.items():
        rows = []
        for case, tested in splits:
            shape_map = sm.compute_shape_map(case.select(examples=~tested))
            coords, row = case.coords[tested], {}
            for method in METHODS:
                found, expected = predict_gaps(coords, shape_map, ~case.missing[tested], method)
                row[method] = np.linalg.norm(found - coords, axis=-1).mean()
                if method == "map":
                    row["map, expected"] = expected.mean()
            row["spline"] = spline_errors(sm.align(shape_map.landmarks).mean, coords).mean()
            rows.append(row)
        yield {"case": name, **pd.DataFrame(rows).mean()}


def sparse(options):
    """Mean error in mm of the synthetic stent's other landmarks, in held-out phases."""
    maps = [sm.compute_shape_map(stent_landmarks(seed)) for seed in range(10)]
    tables = [sm.sampling_curve(shape_map, [9, 18, 27, 45, 90]).table() for shape_map in maps]
    yield from pd.concat(tables).groupby("landmarks").mean().reset_index().to_dict("records")


if __name__ == "__main__":
    every = (alignment, hands, appearance, appearance_speed, imputation, sparse)
    checks = {check.__name__: check for check in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", default=list(checks), help=", ".join(checks))
    parser.add_argument("--peers")
    arguments = parser.parse_args()
    for name in arguments.checks:
        table = pd.DataFrame(checks[name](arguments))
        print(f"\n{name}\n{table.to_string(index=False, float_format='{:.3g}'.format)}")
