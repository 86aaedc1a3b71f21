"""Which patches speak for a landmark: the nearest along its wire, rather than through space."""

import heapq
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from napari_shapemaps.compiling import compiled
from napari_shapemaps.ct.sampling import values_at

NEIGHBOURS = 96
"""Patches that each landmark gets, the nearest along the wire."""
LINKS = 12
"""Nearest patches that each place is joined to, in the graph that "along" is measured on."""
FAINTEST = 0.04
"""Of the landmark's own detail. Anything fainter is noise or tissue, and has no say on wire."""
GAP = 35.0
"""Voxel widths added to a path that leaves the structure it follows."""


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """For each landmark, patches from near to far. The first is centred on the landmark."""

    centres: np.ndarray
    """(patch, 3): voxel indices."""
    members: np.ndarray
    """(landmark, neighbour): patch numbers."""
    distances: np.ndarray
    """(landmark, neighbour), in voxel widths; infinite where there is no patch."""
    offsets: np.ndarray
    """(landmark, neighbour, 3): from the landmark, in voxel widths."""

    def nearest(self, count: int) -> Self:
        kept = np.s_[:, :count]
        return type(self)(
            self.centres, self.members[kept], self.distances[kept], self.offsets[kept]
        )

    def closeness(self, distance: float) -> np.ndarray:
        """Weights (landmark, neighbour) that fall from 1, to a half at `distance`."""
        return 1 / (1 + (self.distances / distance) ** 4)

    def summing(self, weights: np.ndarray) -> sparse.csr_array:
        """The matrix that adds up values of the patches with `weights` (landmark, neighbour)."""
        count, neighbours = self.members.shape
        rows = neighbours * np.arange(count + 1)
        entries = (weights.flatten(), self.members.flatten(), rows)
        return sparse.csr_array(entries, shape=(count, len(self.centres)))

    @cached_property
    def owners(self) -> tuple[np.ndarray, np.ndarray]:
        """For each patch, the nearest landmark and the offset from it."""
        order = np.argsort(self.distances, axis=None, kind="stable")
        first = order[np.unique(self.members.ravel()[order], return_index=True)[1]]
        return first // self.members.shape[1], self.offsets.reshape(-1, 3)[first]


def find_neighbourhoods(
    details: np.ndarray, step: np.ndarray, sites: np.ndarray, landmarks: np.ndarray, reach: float
) -> Neighbourhoods:
    """Choose among `sites`, within `reach` voxel widths of each landmark."""
    near = KDTree(landmarks * step).query(sites * step, distance_upper_bound=reach)[0] < reach
    sites = sites[near].astype(float)
    nodes = np.concatenate([sites, landmarks.round()])
    graph = _links(details, step, nodes, len(sites))
    members, distances = _nearest(
        graph.indptr.astype(int), graph.indices.astype(int), graph.data, len(sites), NEIGHBOURS
    )
    offsets = (nodes[members] - landmarks[:, None]) * step
    heights = values_at(details, nodes)[members]
    beyond = (np.linalg.norm(offsets, axis=-1) > reach) | (heights < FAINTEST * heights[:, :1])
    beyond[:, 0] = False
    distances[beyond] = np.inf
    used, members = np.unique(np.where(beyond, members[:, :1], members), return_inverse=True)
    return Neighbourhoods(nodes[used], members, distances, offsets)


def _links(
    details: np.ndarray, step: np.ndarray, nodes: np.ndarray, sites: int
) -> sparse.csr_array:
    """Paths lead from any node to the first `sites`, so landmarks do not affect one another."""
    lengths, ends = KDTree(nodes[:sites] * step).query(nodes * step, LINKS)
    starts, column = np.nonzero(np.isfinite(lengths))
    lengths, ends = lengths[starts, column], ends[starts, column]
    # A link stays on one structure if the detail along it never falls below half its height.
    between = np.array([0.3, 0.5, 0.7])[:, None, None]
    lowest = values_at(details, nodes[starts] * between + nodes[ends] * (1 - between)).min(0)
    heights = values_at(details, nodes)
    lowest = np.minimum(lowest, np.minimum(heights[starts], heights[ends]))
    highest = np.maximum(np.maximum(heights[starts], heights[ends]), 1e-30)
    lengths += 1e-6 + GAP * np.clip(1 - 2 * lowest / highest.astype(float), 0, 1)
    return sparse.csr_array((lengths, (starts, ends)), shape=(len(nodes), len(nodes)))


@compiled
def _nearest(
    rows: np.ndarray, ends: np.ndarray, lengths: np.ndarray, first: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Dijkstra's search from each node from `first` on, stopped after `count` nodes."""
    nodes = len(rows) - 1
    members = np.empty((nodes - first, count), np.int64)
    distances = np.full((nodes - first, count), np.inf)
    visitor = np.full(nodes, -1)
    for source in range(first, nodes):
        members[source - first] = source
        queue, found = [(0.0, source)], 0
        while queue and found < count:
            distance, node = heapq.heappop(queue)
            if visitor[node] != source:
                visitor[node] = source
                members[source - first, found], distances[source - first, found] = node, distance
                found += 1
                for link in range(rows[node], rows[node + 1]):
                    if visitor[ends[link]] != source:
                        heapq.heappush(queue, (distance + lengths[link], ends[link]))
    return members, distances
