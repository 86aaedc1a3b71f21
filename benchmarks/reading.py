"""Time the landmark readers against pandas on the same numbers: python benchmarks/reading.py."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import c3d
import numpy as np
import pandas as pd

from napari_shapemaps import LandmarkSequence, read_landmarks, write_landmarks

Case = tuple[str, Path, Callable[[], object]]
LANDMARKS = 500


def cases(folder: Path, positions: int) -> Iterator[Case]:
    """Each file, with pandas reading it or, where it cannot, the same numbers as a bare table."""
    frames = positions // LANDMARKS
    coords = np.random.default_rng(0).normal(0, 100, (frames, LANDMARKS, 3)).round(3)
    names = [f"p{number}" for number in range(LANDMARKS)]
    landmarks = LandmarkSequence(coords, names, "mm", np.arange(LANDMARKS) % 5)
    (native,) = write_landmarks(landmarks, folder / "native.csv")
    yield "native CSV", native, partial(pd.read_csv, native)

    table = pd.read_csv(native)[["frame", "landmark", "x", "y", "z"]]
    for name, rows, style in (
        ("five plain columns", table, {}),
        ("shuffled rows", table.sample(frac=1, random_state=0), {}),
        ("ten landmarks", table.assign(frame=table.index // 10, landmark=table.index % 10), {}),
        ("further measurements", table.assign(speed=table.x / 7, area=table.y / 7), {}),
        ("semicolons, decimal commas", table, {"sep": ";", "decimal": ","}),
    ):
        rows.to_csv(folder / "long.csv", index=False, **style)
        yield name, folder / "long.csv", partial(pd.read_csv, folder / "long.csv", **style)

    if positions <= 100_000:
        table.to_excel(folder / "long.xlsx", index=False)
        yield "workbook", folder / "long.xlsx", partial(pd.read_excel, folder / "long.xlsx")

    wide = pd.DataFrame(
        coords.reshape(frames, -1), columns=[f"{n}_{a}" for n in names for a in "xyz"]
    )
    wide.to_csv(folder / "wide.csv", index_label="frame")
    read_wide = partial(pd.read_csv, folder / "wide.csv")
    yield "wide CSV", folder / "wide.csv", read_wide

    tall = pd.DataFrame(np.tile(coords.reshape(-1, 3), 2), columns=wide.columns[:6])
    tall.to_csv(folder / "tall.csv", index_label="frame")
    yield "wide CSV, as many rows", folder / "tall.csv", partial(pd.read_csv, folder / "tall.csv")

    wide.insert(0, "time", wide.index / 100)
    (folder / "walk.trc").write_text(
        f"PathFileType\t4\nNumFrames\tNumMarkers\tUnits\n{frames}\t{LANDMARKS}\tmm\n"
        + "\t".join(["Frame#", "Time", "\t\t\t".join(names)])
        + "\n\t\tX1\n"
        + wide.to_csv(sep="\t", header=False)
    )
    yield "TRC", folder / "walk.trc", read_wide
    yield from c3d_case(folder, coords)
    yield "TPS", write_landmarks(landmarks, folder / "all.tps")[0], read_wide


def c3d_case(folder: Path, coords: np.ndarray) -> Iterator[Case]:
    """Its peer is the c3d package, which takes up to 255 markers when it writes."""
    points = np.pad(coords.reshape(-1, 50, 3), ((0, 0), (0, 0), (0, 2))).astype(np.float32)
    writer = c3d.Writer()
    writer.add_frames([(frame, np.empty((0, 0))) for frame in points])
    writer.set_point_labels([f"p{number}" for number in range(50)])
    with (folder / "walk.c3d").open("wb") as stream:
        writer.write(stream)

    def frame_by_frame() -> object:
        with (folder / "walk.c3d").open("rb") as stream:
            return np.array([frame for _, frame, _ in c3d.Reader(stream).read_frames()])

    yield "C3D, against the c3d package", folder / "walk.c3d", frame_by_frame


def best_seconds(*jobs: Callable[[], object]) -> list[float]:
    """The least CPU time of each job over three rounds, taken in turn."""
    seconds = np.empty((3, len(jobs)))
    for place in np.ndindex(seconds.shape):
        start = time.process_time()
        jobs[place[1]]()
        seconds[place] = time.process_time() - start
    return seconds.min(axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("positions", type=int, nargs="*", default=[10_000, 1_000_000])
    warnings.filterwarnings("ignore", module="c3d")  # that there is no analog data
    print("| File | Positions | Ours (s) | pandas (s) | Ratio |\n|---|---|---|---|---|")
    for positions in parser.parse_args().positions:
        with TemporaryDirectory() as folder:
            for name, path, peer in cases(Path(folder), positions):
                ours, theirs = best_seconds(partial(read_landmarks, path), peer)
                print(
                    f"| {name} | {positions:,} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.1f} |"
                )


if __name__ == "__main__":
    main()
