"""Synthetic scenes with known segments, and how to score a result on them."""

import numpy as np
from scipy.spatial.transform import Rotation

from napari_shapemaps import LandmarkSequence, compute_shape_map, segment
from napari_shapemaps.measures import compare_labels


def is_right(truth, labels):
    """For each landmark, under the best matching of segments. Label 0 matches only 0."""
    matches = compare_labels(truth, labels).matches | {0: 0}
    return np.array([matches.get(label, -1) for label in truth]) == labels


def segments_of(coords, n_segments=None, **settings):
    return segment(compute_shape_map(LandmarkSequence(coords), **settings), n_segments)


def turning_bodies(rng, examples, sizes, turn=0.15):
    """Rigid clouds side by side, each turning and shifting by itself: coords and labels."""
    bodies = []
    for place, size in enumerate(sizes):
        turns = Rotation.from_rotvec(rng.normal(size=(examples, 3)) * turn).as_matrix()
        shifts = rng.normal(size=(examples, 1, 3)) * turn + [2.5 * place, 0, 0]
        bodies.append(rng.uniform(-1, 1, (size, 3)) @ turns + shifts)
    return np.concatenate(bodies, 1), np.repeat(np.arange(len(sizes)) + 1, sizes)


def photographed(rng, examples, sizes):
    """Such bodies through a pinhole camera, in pixels."""
    coords, labels = turning_bodies(rng, examples, sizes)
    coords -= coords.mean((0, 1))
    pixels = 800 * coords[..., :2] / (coords[..., 2:] + 9)
    return pixels + rng.normal(size=pixels.shape) * 0.3, labels


def bent_rod(rng, curvatures, count=200, noise=0.1):
    """A rod of 100 × 10 × 10 that bends evenly, by each curvature in turn."""
    x, y, z = (rng.uniform(0, 1, (count, 3)) * [100, 10, 10]).T
    radii = 1 / np.asarray(curvatures)[:, None]
    angles = x / radii
    coords = [(radii - y) * np.sin(angles), radii - (radii - y) * np.cos(angles), z + 0 * angles]
    return np.stack(coords, -1) + rng.normal(size=(*angles.shape, 3)) * noise, x


def sliding_rings(rng, slides, per_ring=30, noise=0.02, phases=10):
    """Zigzag rings in a row. Each slides along the row against the last, by `slides` (RMS)."""
    beat = np.sqrt(2) * np.sin(2 * np.pi * np.arange(phases) / phases)[:, None, None]
    rings = []
    for place, offset in enumerate(np.r_[0, np.cumsum(slides)]):
        angles = rng.uniform(0, 2 * np.pi, per_ring)
        ring = np.c_[12 * np.cos(angles), 12 * np.sin(angles), 4 * np.sin(5 * angles) + 11 * place]
        rings.append(ring + beat * [1, 0.5, offset])
    coords = np.concatenate(rings, 1)
    labels = np.repeat(np.arange(len(rings)) + 1, per_ring)
    return coords + rng.normal(size=coords.shape) * noise, labels


def hinged_chain(rng, angles, per_link=35, noise=0.03, examples=16):
    """Rigid links of 20 × 10 × 10 in a row. Each turns against the last, by `angles` (RMS)."""
    turn, joint, links = Rotation.identity(examples), np.zeros((examples, 3)), []
    for angle in (0, *angles):
        turn = turn * Rotation.from_rotvec(rng.normal(size=(examples, 3)) * angle / np.sqrt(3))
        link = rng.uniform([0, -5, -5], [20, 5, 5], (per_link, 3))
        links.append(joint[:, None] + link @ turn.as_matrix().mT)
        joint = joint + turn.apply([20, 0, 0])
    coords = np.concatenate(links, 1)
    labels = np.repeat(np.arange(len(links)) + 1, per_link)
    return coords + rng.normal(size=coords.shape) * noise, labels


def driven_past(rng, examples=12):
    """A street and a car that crosses it, from a camera that drives forward: pixels and labels."""
    street = rng.uniform([-8, -3, 9], [8, 2, 40], (200, 3))
    car = rng.uniform([-4, 0, 14], [-1, 1.5, 16], (40, 3))
    steps = np.arange(examples)[:, None, None]
    coords = np.concatenate([street + 0 * steps, car + steps**1.3 * [0.15, 0, 0]], 1)
    coords -= steps * [0, 0, 0.5]
    pixels = 700 * coords[..., :2] / coords[..., 2:] + rng.normal(size=(examples, 240, 2)) * 0.3
    pixels[(np.abs(pixels) > [620, 190]).any(-1)] = np.nan
    shown = np.isfinite(pixels[..., 0]).sum(0) >= 4
    return pixels[:, shown], np.repeat([1, 2], [200, 40])[shown]


def walker(rng):
    """Pelvis, trunk and legs, with 3 to 6 markers each on skin that slides: coords and labels."""
    cycle = np.linspace(0, 2 * np.pi * rng.uniform(1, 2.5), rng.integers(60, 200))[:, None]
    softness, bodies = rng.uniform(1, 5), []

    def wave(harmonic):
        return np.sin(harmonic * cycle + rng.uniform(0, 2 * np.pi))

    def limb(parent, joint, length, radius, degrees, phase, flesh):
        swing = np.sin(cycle + phase) + 0.35 * wave(2)
        angles = np.c_[degrees * swing, 4 * wave(1), 4 * wave(1)]
        turn = parent[0] * Rotation.from_rotvec(angles, degrees=True)
        origin, markers = parent[1] + parent[0].apply(joint), []
        for around in rng.uniform(0, 2 * np.pi, rng.integers(3, 7)):
            place = radius * np.cos(around), radius * np.sin(around), length * rng.uniform(0.2, 0.9)
            slide = np.c_[swing, wave(1), wave(2) / 2, wave(3) / 3] @ rng.normal(size=(4, 3))
            markers.append(origin + turn.apply(place + 0.6 * flesh * softness * slide))
        bodies.append(np.stack(markers, 1))
        return turn, origin

    pelvis = limb(
        (Rotation.identity(len(cycle)), cycle * [0, 200, 0]), [0, 0, 0], 100, 130, 3, 0, 1
    )
    limb(pelvis, [0, 0, 150], 400, 140, 4, 1, 1)
    for side, phase in (100, 0), (-100, np.pi):
        thigh = limb(pelvis, [side, 0, -30], -420, 75, 22, phase, 1.5)
        shank = limb(thigh, [0, 0, -420], -410, 50, 28, phase + 1.5, 0.7)
        limb(shank, [0, 0, -410], -200, 40, 14, phase + 3, 0.6)
    coords = np.concatenate(bodies, 1)
    labels = np.repeat(np.arange(len(bodies)) + 1, [body.shape[1] for body in bodies])
    return coords + rng.normal(size=coords.shape) * 0.3, labels
