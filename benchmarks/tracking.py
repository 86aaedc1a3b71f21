"""Accuracy, time and memory of detection, tracking and painting.

    python benchmarks/tracking.py [--real STENT.npz] [--elastix] [--full-size]

--real adds imageio's stent CT under a known motion. --elastix needs itk-elastix. --full-size
writes a 1.9 GB scan to a temporary folder.
"""

import argparse
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
from scipy import ndimage

import napari_shapemaps as sm
from napari_shapemaps.ct import label_volumes
from napari_shapemaps.samples import Patient, Scanner, device_phantom, device_truth
from napari_shapemaps.samples.stent import stent_phantom

GRAFTS = {"bifurcated graft": Patient(), "graft in the arch": Patient("thoracic", telescoped=True)}
RANDOM_SEEDS = range(1000, 1020)


def timed(job):
    wall, cpu = time.perf_counter(), time.process_time()
    result = job()
    return result, time.perf_counter() - wall, time.process_time() - cpu


def moving_real_ct(path, phases=8):
    """A still CT, bent by travelling waves of 1 mm along each axis, and its true tracks."""
    rng = np.random.default_rng(0)
    still = sm.VolumeSequence(np.load(path)["arr_0"][None], np.diag([0.8, 0.8, 1, 1]))
    waves = rng.normal(size=(3, 3)) * 2 * np.pi / 150

    def pull(points, phase):
        return np.sin(points @ waves + 2 * np.pi * phase / phases) - np.sin(points @ waves)

    grid = still.to_world(np.indices(still.volume(0).shape).T[..., ::-1])
    start, voxels, truth = sm.detect_landmarks(still), [], []
    for phase in range(phases):
        source = still.to_index(grid + pull(grid, phase))[..., ::-1].T
        moved = ndimage.map_coordinates(still.volume(0), source, float, mode="nearest")
        voxels.append((moved + rng.normal(0, 25, moved.shape)).astype(np.int16))
        points = start
        for _ in range(20):
            points = start - pull(points, phase)
        truth.append(points)
    return sm.VolumeSequence(np.array(voxels), still.affine), np.array(truth)


def elastix(volumes, points, phase):
    """`points` carried to `phase` by a B-spline registration that is masked to the metal."""
    import itk

    def image(voxels):
        result = itk.image_from_array(voxels)
        result.SetSpacing(volumes.spacing.tolist())
        result.SetOrigin(volumes.affine[:3, 3].tolist())
        return result

    parameters = itk.ParameterObject.New()
    parameters.AddParameterMap(parameters.GetDefaultParameterMap("bspline", 3, 8.0))
    parameters.SetParameter("Metric", ["AdvancedMeanSquares", "TransformBendingEnergyPenalty"])
    tuned = {
        "Metric1Weight": "0",
        "MaximumNumberOfIterations": "500",
        "ImageSampler": "RandomSparseMask",
        "ErodeMask": "false",
        "WriteResultImage": "false",
    }
    for name, value in tuned.items():
        parameters.SetParameter(name, value)
    fixed, moving = (image(volumes.volume(index).astype(np.float32)) for index in (0, phase))
    method = itk.ElastixRegistrationMethod.New(fixed, moving, parameter_object=parameters)
    metal = ndimage.binary_dilation(volumes.volume(0) > 500, iterations=3)
    method.SetFixedMask(image(metal.astype(np.uint8)))
    _, wall, cpu = timed(method.Update)
    transform = method.GetCombinationTransform()
    return np.array([transform.TransformPoint(point) for point in points.tolist()]), wall, cpu


def row(found, truth, wall, cpu):
    errors = np.linalg.norm(found - truth, axis=-1)
    counted = np.nan_to_num(errors, nan=1)  # a lost position counts as 1 mm
    return {
        "mean mm": counted.mean(),
        "95% mm": np.quantile(counted, 0.95),
        "lost %": 100 * np.isnan(errors).mean(),
        "s/phase": wall / len(truth),
        "CPU s/phase": cpu / len(truth),
    }


def amplitudes(coords):
    return np.nanmax(np.linalg.norm(coords - coords[:, None], axis=-1), axis=(0, 1))


def honesty(found, truth):
    errors = found.coords - truth
    about_mean = np.nan_to_num(np.linalg.norm(errors - np.nanmean(errors, 0), axis=-1), nan=1)
    made = np.nanmean(np.linalg.norm(errors[1:], axis=-1))
    return {
        "% of amplitude": 100 * about_mean.mean() / amplitudes(truth).mean(),
        "noise floor": found.noise_floor,
        "made/stated": made / np.nanmean(found.uncertainty[1:]),
    }


def graft_rows(name, patient, with_elastix):
    phantom = device_phantom(patient)
    volumes, truth = phantom.volumes, phantom.truth.landmarks(500, bone=50).coords
    yield from accuracy(name, volumes, truth[:, :500], with_elastix)
    # Artefacts and bone are recognised only in CT.
    yield from accuracy(
        f"{name}, artefact left in", replace(volumes, modality="MR"), truth[:, :500]
    )
    bone = sm.track_landmarks(volumes, truth[0, 500:])
    print(f"{name}: the still spine's mean amplitude is {amplitudes(bone.coords).mean():.3f} mm")


def random_rows():
    """Short devices of any pattern, each in a scanner of its own."""
    rows = []
    for seed in RANDOM_SEEDS:
        patient, scanner = Patient.random(seed, design="tube"), Scanner.random(seed, field="device")
        phantom = device_phantom(patient, scanner)
        rows += dict(accuracy("", phantom.volumes, phantom.truth.landmarks(80).coords)).values()
    for name, values in pd.DataFrame(rows).agg(["min", "median", "max"]).iterrows():
        yield f"{len(rows)} random devices, {name}", values


def accuracy(name, volumes, truth, with_elastix=False):
    found, *seconds = timed(lambda: sm.track_landmarks(volumes, truth[0]))
    yield name, row(found.coords[1:], truth[1:], *seconds) | honesty(found, truth)
    if with_elastix:
        theirs, *seconds = elastix(volumes, truth[0], 3)
        yield f"{name}: elastix, one phase", row(theirs[None], truth[[3]], *seconds)


def write_full_size(path):
    volumes = device_phantom(scanner=Scanner(spacing=(0.5, 0.5, 0.5))).volumes
    spare = np.subtract((10, 360, 512, 512), volumes.voxels.shape)
    padding = [(0, extra) for extra in spare.tolist()]
    voxels = da.pad(da.from_array(volumes.voxels, (1, -1, -1, -1), name=False), padding, "edge")
    sm.write_volumes(sm.VolumeSequence(voxels, volumes.affine, modality="CT"), path)


def full_size(path):
    volumes, rows = sm.read_volumes(path), {}

    def step(name, job):
        result, wall, cpu = timed(job)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        rows[name] = {"s": wall, "CPU s": cpu, "peak GB so far": peak}
        return result

    points = step("detect, with 50 on bone", lambda: sm.detect_landmarks(volumes, bone=50))
    tracked = step(f"track {len(points)}", lambda: sm.track_landmarks(volumes, points))
    step("track one more", lambda: sm.track_landmarks(volumes, points[100]))
    labels = step("segment", lambda: sm.segment(sm.compute_shape_map(tracked)).labels)
    step("paint a phase", lambda: label_volumes(volumes, tracked, labels).volume(3))
    step("recolour it", lambda: label_volumes(volumes, tracked, labels + 1).volume(3))
    many = device_truth().landmarks(8_000)
    step("paint a phase from 8,000", lambda: label_volumes(volumes, many, many.labels).volume(3))
    step("track 4,000", lambda: sm.track_landmarks(volumes, many.coords[0, ::2]))
    return rows


def show(rows):
    print(pd.DataFrame(rows).T.to_string(float_format="{:.3f}".format, na_rep=""), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--elastix", action="store_true")
    parser.add_argument("--full-size", action="store_true")
    options = parser.parse_args()

    small = stent_phantom(rings=1, spine=False, phases=2, count=9)  # compiles the kernels
    sm.track_landmarks(small.volumes, small.landmarks.coords[0])
    label_volumes(small.volumes, small.landmarks, small.landmarks.labels).volume(0)
    if options.full_size:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "scan.nii"
            with ProcessPoolExecutor(1) as pool:  # so that making it does not count as our memory
                pool.submit(write_full_size, path).result()
            return show(full_size(path))

    rows = {}
    for name, patient in GRAFTS.items():
        rows.update(graft_rows(name, patient, options.elastix and patient == Patient()))
    rows.update(random_rows())
    clean = stent_phantom(noise=0)
    rows.update(accuracy("rings without artefact", clean.volumes, clean.landmarks.coords))
    if options.real:
        rows.update(accuracy("real CT", *moving_real_ct(options.real), options.elastix))
    return show(rows)


if __name__ == "__main__":
    main()
