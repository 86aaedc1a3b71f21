"""Make the pictures of docs/method.md, from a synthetic graft: python docs/method_pictures.py."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import dendrogram

import napari_shapemaps as sm
from napari_shapemaps.samples import Patient, device_truth

FOLDER = Path(__file__).parent / "images"
NOISE = 0.02
GREY = "0.82"


def colours(labels):
    """In order, to show a chain."""
    return colormaps["turbo"](labels / (labels.max() + 1))


def contrasting(labels):
    return colormaps["tab20"](labels * 2 % 20 + labels // 10 % 2)


def panels(*titles):
    figure = Figure((4 * len(titles), 3.4), layout="constrained")
    axes = figure.subplots(1, len(titles))
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, fontsize=10)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def dots(panel, points, colour, **style):
    panel.scatter(*points.T[:2], c=colour, s=style.pop("s", 12), linewidths=0, **style)
    panel.set_aspect("equal")
    panel.set_axis_off()


def save(figure, name):
    figure.savefig(FOLDER / f"method-{name}.png", dpi=90)


def draw_tracks(landmarks, side):
    figure, (left, right) = panels("The landmarks, by true ring", "How much each time course holds")
    dots(left, side, colours(landmarks.labels))
    aligned = sm.align(landmarks, scale=False)
    moves = (aligned.coords - aligned.mean).reshape(landmarks.n_examples, -1)
    sizes = np.linalg.svd(moves, compute_uv=False)[:-1] / np.sqrt(moves.shape[1])
    shades = np.where(sizes > 1.15 * NOISE, "tab:blue", GREY)
    right.bar(np.arange(len(sizes)) + 1, sizes, color=shades, log=True)
    right.axhline(NOISE, color="black", linewidth=0.8, label="noise")
    right.set(xlabel="Time course", ylabel="mm", ylim=(NOISE / 3, None))
    right.legend(frameon=False)
    save(figure, "tracks")


def draw_links(shape_map, side):
    labels = shape_map.landmarks.labels
    figure, (left, right) = panels("The landmarks linked to three subsets", "The Markov chain")
    dots(left, side, GREY)
    links = shape_map.steps.close_links(shape_map.kernel).toarray()
    for ring, shade in ((2, "tab:blue"), (5, "tab:orange"), (labels.max() - 1, "tab:green")):
        strengths = links[:, links[labels == ring].sum(0).argmax()]
        dots(left, side, shade, s=40 * np.sqrt(strengths / strengths.max()))
    right.imshow(np.log(shape_map.markov_matrix(labels.argsort(kind="stable"))), cmap="Blues")
    right.set(xticks=[], yticks=[], xlabel="To landmark, in ring order", ylabel="From landmark")
    save(figure, "links")


def draw_map(shape_map):
    figure, axes = panels("The map's dimensions 1 and 2", "Dimensions 1 and 3")
    for panel, dimensions in zip(axes, ([0, 1], [0, 2]), strict=True):
        dots(panel, shape_map.coords[:, dimensions], colours(shape_map.landmarks.labels))
    save(figure, "map")


def draw_segments(found, side):
    figure, (left, right) = panels("The best description for each count", "The segments")
    left.plot(found.counts, found.description_lengths / 1000, "o-", markersize=3)
    left.axvline(found.n_segments, color="black", linewidth=0.8)
    left.set(xlabel="Segments", ylabel="Kilobits")
    dots(right, side, contrasting(found.labels))
    save(figure, "segments")


def draw_confidence(landmarks, side):
    figure, axes = panels("Segments at 0.1 mm of noise", "Their confidence")
    found = sm.segment(sm.compute_shape_map(landmarks), int(landmarks.labels.max()))
    dots(axes[0], side, contrasting(found.labels))
    dots(axes[1], side, found.confidence, vmin=0, vmax=1)
    figure.colorbar(axes[1].collections[0])
    save(figure, "confidence")


def draw_coupling(coupling):
    figure, (left, right) = panels("Neighbouring rings, with 95% intervals", "The tree")
    table = coupling.table().query("border != ''")
    names = [f"{first}–{second}" for first, second in table[["first", "second"]].to_numpy()]
    left.errorbar(names, table.relative_motion, table.relative_motion_error, fmt="o", markersize=3)
    left.set(ylabel="Relative motion, mm", ylim=(0, None))
    left.tick_params(axis="x", rotation=90)
    dendrogram(coupling.tree, labels=coupling.parts, ax=right, color_threshold=0)
    right.set(xlabel="Ring", ylabel="mm")
    save(figure, "coupling")


def main():
    truth = device_truth(Patient("thoracic", seed=2))
    landmarks = truth.landmarks(count=560, noise=NOISE)
    side = landmarks.coords[0, :, 1:]
    shape_map = sm.compute_shape_map(landmarks)
    draw_tracks(landmarks, side)
    draw_links(shape_map, side)
    draw_map(shape_map)
    draw_segments(sm.segment(shape_map), side)
    draw_confidence(truth.landmarks(count=560, noise=0.1), side)
    draw_coupling(sm.measure_coupling(shape_map, landmarks.labels))


if __name__ == "__main__":
    main()
