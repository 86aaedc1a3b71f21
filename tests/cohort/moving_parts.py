import numpy as np


def two_parts(travel):
    """Two clouds of 12 points that slide to and fro by `travel`, one along x and one along y."""
    random = np.random.default_rng(0)
    clouds = random.uniform(0, 20, (2, 12, 3)) + np.array([0, 0, 30]) * [[[0]], [[1]]]
    turn = np.arange(8) * np.pi / 4
    shifts = np.zeros((8, 2, 1, 3))
    shifts[:, 0, 0, 0], shifts[:, 1, 0, 1] = np.sin(turn), np.cos(turn)
    return (clouds + shifts * travel / 2).reshape(8, 24, 3) + random.normal(0, 0.005, (8, 24, 3))
