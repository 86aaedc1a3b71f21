"""Where the vessel runs: along the graft, on beyond its ends, and down to the bifurcation."""

import numpy as np
from scipy import ndimage

from napari_shapemaps.device import Branch, Device, Tube
from napari_shapemaps.vectors import arc_lengths, frame_of, harmonics, interpolated, lengths, unit
from napari_shapemaps.vessel.graft_surroundings import Surroundings
from napari_shapemaps.vessel.outlines import RAY_ANGLES, smoothed_line

AORTA = "aorta"
"""The name of the first outline."""
AORTIC_REACH, ILIAC_REACH = 60.0, 20.0
"""Millimetres that the vessel is followed beyond the graft. The coeliac trunk lies some 40 mm
above the renal arteries."""
STRIDE = 2.0
WALL_THICKNESS = 1.5
"""Millimetres, of an artery with no thrombus."""
LEAST_STEP = 35.0
"""Hounsfield units between thrombus and a neighbour that can be told from it. Muscle, veins and
bowel differ by less, and fat by 130."""
LIMBS_APART = 15.0
"""Millimetres between two limbs that end further apart, at which they have left the aorta."""
CAUTION = np.array([20, 3, 3])
"""Rays' worth of belief that the next section has the same radius, and the same centre."""
STEERING = 0.25
"""The share of a section's sidestep by which the course turns. It keeps noise out of that."""
ON_CIRCLE, ROUND = 1.5, 0.45
"""Millimetres within which a border is on its circle, and the share of such rays in an artery."""
MOST_LOST = 5
"""Sections in a row that are not round, after which the artery is lost."""
SMOOTHING = {"body": 4.0, "fork": 6.0, "limb": 3.0}
"""Millimetres of Gaussian. A course must bend less than its vessel is wide, or sections cross."""


def body_of(device: Device) -> Branch:
    return next((each for each in device.branches if each.role == "body"), device.branches[0])


def limbs_of(device: Device) -> list[Branch]:
    body = body_of(device)
    return [each for each in device.branches if each.role == "limb" and each.parent == body.name]


def down_to_limbs(device: Device) -> Tube:
    """The body, with any bare fabric between its last wire and the limbs."""
    body = body_of(device).tube
    gates = [body.places(limb.centreline[:1]).along[0] + 1 for limb in limbs_of(device)]
    return body.between(0, max(body.along[-1], min(gates, default=0)))


def continued_tubes(scan: Surroundings, device: Device) -> dict[str, Tube]:
    """Each branch's tube by name, with the artery beyond the graft's free ends."""
    body, limbs = body_of(device), limbs_of(device)
    tubes = {branch.name: branch.tube for branch in device.branches}
    whole = down_to_limbs(device)
    tubes[body.name] = _continued(scan, whole, AORTIC_REACH, 0 if limbs else AORTIC_REACH)
    return tubes | {limb.name: _continued(scan, limb.tube, 0, ILIAC_REACH) for limb in limbs}


def _continued(scan: Surroundings, tube: Tube, before: float, after: float) -> Tube:
    """The tube, and the artery beyond its ends for as far as that can be followed."""
    first, last = _followed(scan, tube, 0, before)[::-1], _followed(scan, tube, -1, after)
    rows = np.concatenate([first, np.c_[tube.centreline, tube.radii], last])
    longer = Tube.through(rows[:, :3], rows[:, 3])
    # The oval is given in the tube's own frames, which the longer one has turned.
    places = tube.places(longer.centreline)
    own, new = tube.frames[places.station], longer.frames
    turn = np.arctan2((own[:, 1] * new[:, 0]).sum(1), (own[:, 0] * new[:, 0]).sum(1))
    oval = tube.oval[places.station] @ [1, 1j] * np.exp(-2j * turn)
    oval *= (places.along >= -1) & (places.along <= tube.along[-1] + 1)
    return Tube(longer.centreline, longer.radii, np.c_[oval.real, oval.imag])


def _followed(scan: Surroundings, tube: Tube, end: int, reach: float) -> np.ndarray:
    """Rows of centre and radius, away from one end. Circles have Geman-McClure weights."""
    centre, radius = tube.centreline[end], float(tube.radii[end])
    inner = tube.station_at(tube.along[-1] - 8 if end else 8)
    heading = unit(centre - tube.centreline[inner])
    waves, offsets = harmonics(RAY_ANGLES, 1), np.arange(-4, 5.1, 0.5)
    level = (scan.blood + scan.thrombus) / 2 if scan.has_contrast else scan.blood - 1.5 * LEAST_STEP
    wall = 0 if scan.has_contrast else WALL_THICKNESS
    rows: list[np.ndarray] = []
    sure = 0
    while len(rows) * STRIDE < reach and len(rows) - sure < MOST_LOST:
        ahead, frame = centre + STRIDE * heading, frame_of(heading)
        if not scan.holds(ahead):
            break
        rays = (radius + wall + offsets)[:, None] * (waves[:, 1:] @ frame[:2])[:, None]
        values = ndimage.uniform_filter1d(scan.values(ahead + rays), 3, axis=0, mode="wrap")
        exits = (values < level).argmax(1)
        misses, seen, fit = offsets[exits] - 0.25, exits > 0, np.zeros(3)
        for scale in (3.0, 1.5, 1.0):
            weighted = waves.T * seen / (1 + ((misses - waves @ fit) / scale) ** 2) ** 2
            fit = np.linalg.solve(weighted @ waves + np.diag(CAUTION), weighted @ misses)
        moved = ahead + fit[1:] @ frame[:2]
        heading = unit(heading + STEERING * (moved - ahead) / STRIDE)
        centre, radius = moved, max(radius + fit[0], 1.5)
        rows.append(np.r_[centre, radius])
        if (seen & (np.abs(misses - waves @ fit) < ON_CIRCLE)).mean() > ROUND:
            sure = len(rows)
    followed = np.reshape(rows[:sure], (-1, 4))
    if sure > 4:
        followed[1:-1] = (followed[:-2] + 2 * followed[1:-1] + followed[2:]) / 4
    return followed


def aortic_course(scan: Surroundings, body: Tube, limbs: list[Tube]) -> np.ndarray:
    """A smooth line down the body, and on midway between the limbs until the aorta divides."""
    if not limbs:
        return smoothed_line(body.centreline, SMOOTHING["body"])
    end, heading = body.centreline[-1], body.frames[-1, 2]
    below = [limb.along + (limb.centreline[0] - end) @ heading for limb in limbs]
    at = np.arange(max(5.0, *(each[0] for each in below)), min(each[-1] for each in below))
    if len(at) < 2:
        return smoothed_line(body.centreline, SMOOTHING["body"])
    rows = [
        interpolated(at, along, np.c_[limb.centreline, limb.radii])
        for limb, along in zip(limbs, below, strict=True)
    ]
    middle = np.mean(rows, 0)[: _bifurcation(scan, rows[0], rows[-1]), :3]
    line = np.concatenate([body.centreline, middle])
    return smoothed_line(line[np.r_[True, np.diff(arc_lengths(line)) > 0]], SMOOTHING["fork"])


def _bifurcation(scan: Surroundings, first: np.ndarray, second: np.ndarray) -> int:
    """The first of the rows at which fat lies between two limbs, or they have parted for good."""
    span = second[:, :3] - first[:, :3]
    gaps = lengths(span) - first[:, 3] - second[:, 3]
    shares = np.linspace(0.3, 0.7, 9)[:, None, None]
    between = ndimage.uniform_filter1d(scan.values(first[:, :3] + shares * span), 5, axis=1)
    fat = (between.min(0) < scan.thrombus - 2 * LEAST_STEP) & (gaps > 2 * WALL_THICKNESS)
    parted = np.minimum.accumulate(gaps[::-1])[::-1] > LIMBS_APART
    divided = ndimage.binary_opening(fat, np.ones(5)) | parted
    return int(divided.argmax()) if divided.any() else len(gaps)


def iliac_course(limb: Tube, aorta: np.ndarray) -> np.ndarray:
    """The stretch of a limb below the aorta's end, and at least its last two centimetres."""
    start = min(limb.places(aorta[-1:]).along[0], limb.along[-1] - ILIAC_REACH - 20)
    return smoothed_line(limb.between(max(start, 0), limb.along[-1]).centreline, SMOOTHING["limb"])
