"""Time the measures, the export and each command, on synthetic stents of several sizes.

    python benchmarks/commands.py [--large]

`--large` adds a scan of 10 phases of 512 × 512 × 360 voxels, which needs 4 GB of disk.
Memory is measured on Linux only.
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.array as da
import numpy as np

import napari_shapemaps as sm
from napari_shapemaps import samples


def stent_landmarks(*arguments, **options):
    # Imported late, since a command's peak memory starts from this process's.
    from napari_shapemaps.samples.stent import stent_landmarks

    return stent_landmarks(*arguments, **options)


def time_measures():
    print("| Landmarks | Examples | `measure_motion`, CPU ms |\n|--:|--:|--:|")
    for count, phases in [(451, 8), (10_000, 8), (100_000, 8), (451, 1000)]:
        landmarks = stent_landmarks(count=count, phases=phases)
        measure, start = sm.measure_motion, time.process_time()
        measure(landmarks, landmarks.labels)
        print(f"| {count:,} | {phases:,} | {1000 * (time.process_time() - start):.0f} |")


def check_measures():
    """451 landmarks against 10,000 exact ones on the same stent, over 8 rings and 5 seeds."""
    names = ["diameter_mm", "pulsatility_mm", "translation_mm", "rotation_deg"]
    print("| Noise, mm |", " | ".join(names), "|\n" + "|--:" * 5 + "|")

    def measured(seed, noise, count):
        landmarks = stent_landmarks(seed, noise, count)
        return sm.measure_motion(landmarks, landmarks.labels).segments[names].to_numpy()[:8]

    truth = np.concatenate([measured(seed, 0, 10_000) for seed in range(5)])
    for noise in (0, 0.05, 0.1):
        found = np.concatenate([measured(seed, noise, 451) for seed in range(5)])
        errors = np.abs(found / truth - 1).T
        print(f"| {noise} |", " | ".join(f"{np.median(e):.1%}, {e.max():.1%}" for e in errors), "|")


def time_command(command, folder):
    start = time.perf_counter()
    arguments = [Path(sys.executable).with_name("shapemaps"), *command.split()]
    process = subprocess.Popen(arguments, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`shapemaps {command}` failed.")
    wall, cpu = time.perf_counter() - start, used.ru_utime + used.ru_stime
    print(f"| `{command}` | {wall:.1f} | {cpu:.1f} | {used.ru_maxrss / 1024:.0f} |", flush=True)


def write_inputs(folder, large):
    phantom = samples.device_phantom()
    later = samples.device_phantom(
        samples.Patient(), samples.Scanner(phases=1, seed=1), samples.FollowUp(migration=4)
    )
    sm.write_volumes(later.volumes, folder / "later.nii")
    volumes = phantom.volumes
    sm.write_landmarks(phantom.truth.landmarks(451, noise=0.03), folder / "451.csv")
    sm.write_landmarks(stent_landmarks(count=10_000), folder / "10000.csv")
    sm.write_volumes(volumes, folder / "ct.nii")
    if large:
        sizes = zip((10, 360, 512, 512), volumes.voxels.shape, strict=True)
        padding = [(0, wanted - size) for wanted, size in sizes]
        voxels = da.pad(da.from_array(np.asarray(volumes.voxels), (1, -1, -1, -1)), padding)
        sm.write_volumes(replace(volumes, voxels=voxels), folder / "large.nii")


def main():
    large = "--large" in sys.argv
    commands = [
        "--help",
        "convert 451.csv 451.npz",
        "convert ct.nii ct.nrrd",
        "segment 451.csv -o a",
        "segment 10000.csv -o b",
        "track ct.nii -o tracked.csv",
        "device later.nii -o c",
        "device ct.nii --no-segments --no-movie -o g",
        "device ct.nii -o d",
        "compare ct.nii later.nii -o h",
        "demo -o e",
    ]
    if large:
        commands += ["track large.nii -o large.csv", "device large.nii -o f"]
    if "--inputs" in sys.argv:
        write_inputs(Path(), large)
        return
    with TemporaryDirectory() as folder:
        # In a process of its own, since a child's peak memory starts from its parent's.
        script = Path(__file__).resolve()
        subprocess.run([sys.executable, script, "--inputs", *sys.argv[1:]], cwd=folder, check=True)
        print("| Command | Wall s | CPU s | Peak MB |\n|---|--:|--:|--:|")
        for command in commands:
            time_command(command, folder)
    print()
    check_measures()  # first, so that what follows is timed with everything loaded
    print()
    time_measures()


if __name__ == "__main__":
    main()
