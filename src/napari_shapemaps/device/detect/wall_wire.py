"""All the wire on the wall of some tubes, as rings and other lines."""

import numpy as np

from napari_shapemaps.ct import SmoothedScan
from napari_shapemaps.device.detect.centring import CentredWire, centre_lines
from napari_shapemaps.device.detect.false_rings import false_rings, in_mesh
from napari_shapemaps.device.detect.linking import link_lines
from napari_shapemaps.device.detect.ring_search import find_rings
from napari_shapemaps.device.detect.traced_wire import TracedWire
from napari_shapemaps.device.model import NoDevice
from napari_shapemaps.device.tubes import Tube, home_tubes
from napari_shapemaps.progress import Progress, part
from napari_shapemaps.vectors import arc_lengths

FAINTER = 0.55
"""Of the contrast of the wire nearby: what is below this is calcium or a streak."""
SHORTEST = 8.0
"""Wire widths of a line that is on no ring."""


def trace_wall(
    scan: SmoothedScan, tubes: list[Tube], wire: TracedWire, progress: Progress
) -> tuple[CentredWire, list[int]]:
    """The centred lines, and for each a number that its ring alone has, or 0 for no ring."""
    free = np.ones(len(wire), bool)
    loops: list[np.ndarray] = []
    for done, tube in enumerate(tubes):
        share = part(progress, 0.7 * done / len(tubes), 0.7 * (done + 1) / len(tubes))
        loops += find_rings(scan, tube, wire, free, loops, share)
    progress(0.7, "Centring the wire")
    wrong = np.zeros(len(loops), bool)
    if loops:  # most of a lattice shows already, which saves centring it twice
        wrong = in_mesh(scan, loops, len(loops), [tubes[i] for i in home_tubes(tubes, loops)])
        wrong &= wrong.mean() > 0.7
    while True:
        if wrong.any():
            loops = [loop for loop, dropped in zip(loops, wrong, strict=True) if not dropped]
            free = ~np.any([np.zeros(len(wire)), *(wire.on(loop, scan.width) for loop in loops)], 0)
        lines = loops + _loose_lines(scan, tubes, wire, free)
        if not lines:
            raise NoDevice("No stent was found. What looks like a tube has no wire to follow.")
        homes = [tubes[home] for home in home_tubes(tubes, lines)]
        centred = centre_lines(scan, lines, homes)
        wrong = false_rings(scan, centred, len(loops), homes)
        if not wrong.any():
            return centred, [*range(1, len(loops) + 1), *[0] * (len(lines) - len(loops))]


def _loose_lines(
    scan: SmoothedScan, tubes: list[Tube], wire: TracedWire, free: np.ndarray
) -> list[np.ndarray]:
    on_wall = np.any([tube.holds(wire.points) for tube in tubes], axis=0)
    # A lead that brushes the wall is not the device's wire there.
    on_wall &= wire.line_means(on_wall) > 0.6
    wall = wire[on_wall]
    rest = wall[free[on_wall]]
    if len(rest):
        usual = wall.usual_nearby(wall.contrast, rest.points)
        rest = rest[rest.line_means(rest.contrast / usual) > FAINTER]
    lines = link_lines(scan, rest)
    return [line for line in lines if arc_lengths(line)[-1] > SHORTEST * scan.width]
