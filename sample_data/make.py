"""Make the synthetic files in this folder: python sample_data/make.py [FOLDER]."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from napari_shapemaps import LandmarkSequence, write_landmarks
from napari_shapemaps.io import write_table
from napari_shapemaps.samples import Patient, device_truth, four_boxes
from napari_shapemaps.samples.stent import stent_landmarks

RATE = 30
"""The walker's frames in a second. It takes one stride a second."""


def rounded(landmarks: LandmarkSequence) -> LandmarkSequence:
    uncertainty = None if landmarks.uncertainty is None else landmarks.uncertainty.round(3)
    return replace(landmarks, coords=landmarks.coords.round(3), uncertainty=uncertainty)


def leaves(rng: np.random.Generator, count: int = 40) -> tuple[LandmarkSequence, pd.DataFrame]:
    """Outlines that are narrower in the sun, and whose tip bends with altitude."""
    in_sun = np.arange(count) % 2 == 0
    altitude = rng.uniform(200, 1800, count).round()
    angle = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    along = (1 - np.cos(angle)) / 2
    width = np.where(in_sun, 0.22, 0.30) + rng.normal(0, 0.02, count)
    bend = (altitude - 1000) / 8000 + rng.normal(0, 0.03, count)
    taper = rng.normal(0.5, 0.1, count)
    across = width[:, None] * np.sin(angle) * (1 + taper[:, None] * np.cos(angle))
    outline = along + 1j * (across + bend[:, None] * along**3)
    pose = rng.normal(60, 6, count) * np.exp(1j * rng.normal(0, 0.25, count))
    placed = outline * pose[:, None] + (rng.uniform(20, 30, count) + 80j)[:, None]
    coords = np.stack([placed.real, placed.imag], axis=-1) + rng.normal(0, 0.15, (count, 24, 2))
    names = [f"leaf{number:02}" for number in range(1, count + 1)]
    table = {"specimen": names, "habitat": np.where(in_sun, "sun", "shade")}
    return (
        LandmarkSequence(coords, units="mm", example_names=names, ordering="specimens"),
        pd.DataFrame(table | {"altitude": altitude.astype(int)}),
    )


def walker(rng: np.random.Generator, frames: int = 60) -> LandmarkSequence:
    """A trunk and two legs of three rigid parts, each with six markers. y is up."""
    time = np.arange(frames) / RATE
    stride = 2 * np.pi * time
    pelvis = np.column_stack([1200 * time, 950 + 20 * np.cos(2 * stride), 25 * np.sin(stride)])
    trunk = Rotation.from_euler("yx", np.outer(np.sin(stride), [0.12, 0.04]))
    bodies = {"Trunk": (pelvis, trunk, np.array([0, 500, 0]), 130)}
    for side, offset, phase in (("R", 90, stride), ("L", -90, stride + np.pi)):
        hip = 0.15 + 0.4 * np.cos(phase)
        knee = hip - 0.1 - (0.5 - 0.5 * np.sin(phase)) ** 2
        ankle = knee + 0.25 * np.sin(2 * phase)
        joint = pelvis + trunk.apply([0, 0, offset])
        for part, angle, bone, radius in (
            ("Thigh", hip, np.array([0, -420, 0]), 75),
            ("Shank", knee, np.array([0, -420, 0]), 55),
            ("Foot", ankle, np.array([190, -60, 0]), 40),
        ):
            turn = Rotation.from_rotvec(np.outer(angle, [0, 0, 1]))
            bodies[f"{side}.{part}"] = (joint, turn, bone, radius)
            joint = joint + turn.apply(bone)
    markers = {}
    for name, (joint, turn, bone, radius) in bodies.items():
        for number, share in enumerate(np.linspace(0.25, 0.85, 6), 1):
            outward = np.cross(bone, rng.normal(size=3))
            local = share * bone + radius * outward / np.linalg.norm(outward)
            markers[f"{name}{number}"] = joint + turn.apply(local)
    coords = np.stack(list(markers.values()), axis=1)
    return LandmarkSequence(coords + rng.normal(0, 0.5, coords.shape), list(markers), "mm")


def write_trc(landmarks: LandmarkSequence, path: Path) -> None:
    n, m, _ = landmarks.coords.shape
    lines = [
        f"PathFileType\t4\t(X/Y/Z)\t{path.name}",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\t"
        "OrigDataRate\tOrigDataStartFrame\tOrigNumFrames",
        f"{RATE}\t{RATE}\t{n}\t{m}\tmm\t{RATE}\t1\t{n}",
        "Frame#\tTime\t" + "\t\t\t".join(landmarks.names),
        "\t\t" + "\t".join(f"{axis}{marker + 1}" for marker in range(m) for axis in "XYZ"),
        "",
    ]
    for frame, points in enumerate(landmarks.coords):
        values = "\t".join(f"{value:.2f}" for value in points.ravel())
        lines.append(f"{frame + 1}\t{frame / RATE:.4f}\t{values}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def main(folder: Path) -> None:
    write_landmarks(rounded(stent_landmarks()), folder / "stent.csv")
    graft = device_truth(Patient("thoracic")).landmarks(400, noise=0.02, bone=50)
    write_landmarks(rounded(graft), folder / "graft.csv")
    write_landmarks(rounded(four_boxes()), folder / "boxes.csv")
    specimens, covariates = leaves(np.random.default_rng(0))
    write_landmarks(rounded(specimens), folder / "specimens.tps")
    write_table(covariates, folder / "specimens.csv")
    write_trc(walker(np.random.default_rng(0)), folder / "walk.trc")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
