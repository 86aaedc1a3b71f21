"""A synthetic device in a real CT: the truth is known, and everything around it is a patient's."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import ndtr

from napari_shapemaps.errors import InputError
from napari_shapemaps.samples.devices.aneurysms import Sac, fill_with_thrombus
from napari_shapemaps.samples.devices.choices import FIRST_VISIT, FollowUp, Patient, Scanner
from napari_shapemaps.samples.devices.phantom import DevicePhantom, dense_points
from napari_shapemaps.samples.devices.reconstruction import add_metal, as_stored, point_spread
from napari_shapemaps.samples.devices.tissue import VoxelGrid
from napari_shapemaps.samples.devices.truth import PatientInScanner
from napari_shapemaps.samples.devices.vessels import STATION_STEP, Vessel, curve, untwisted
from napari_shapemaps.samples.devices.wirework import EXTENSION, body_length
from napari_shapemaps.vectors import arc_lengths
from napari_shapemaps.volumes import VolumeSequence, check_scan

PLAIN_TUBE = Patient("tube", calcium=0)
IMPLANTED = "The device in this scan is synthetic."
STRAIN, WALL = 0.02, 1.5


def implant_device(
    host: VolumeSequence,
    centreline: ArrayLike,
    radii: ArrayLike,
    patient: Patient = PLAIN_TUBE,
    follow_up: FollowUp = FIRST_VISIT,
    *,
    start: float = 10.0,
    blur: float = 0.5,
) -> DevicePhantom:
    """Put a synthetic tube graft into a CT of your own.

    Parameters
    ----------
    host
        The CT, in Hounsfield units. The device moves through as many phases as it has.
    centreline
        (point, 3): a few points of the vessel, away from the heart, in LPS millimetres.
    radii
        The vessel's radius at each of them, or one for all. The wire lies there.
    patient
        A "tube", which gives the wire, the markers, any calcium or aneurysm, and the motion.
    follow_up
        How far the device has slid or widened, and whether it was extended.
    start
        Millimetres along the centreline at which the device begins, before it slides.
    blur
        The point spread of the host's kernel, as a standard deviation in millimetres.

    Returns
    -------
    DevicePhantom
        The `volumes` on the host's grid, and the `truth`, which knows nothing of the host's bone.
    """
    check_scan(host)
    if patient.design != "tube" or patient.screws or patient.coils or patient.other_metal:
        raise InputError('Only a "tube" with no other metal can be implanted.')
    if follow_up.bend:
        raise InputError("The spine of a real scan cannot be bent.")
    vessel = _vessel_along(np.asarray(centreline, float), radii, patient, follow_up, start)
    scanner = Scanner(host.n_phases, blur=blur)
    scene = PatientInScanner(patient, scanner, follow_up, vessel)
    truth = scene.truth()
    if not host.holds_most(truth.wire[0]):
        raise InputError("The centreline lies outside the scan. Give it in LPS millimetres.")
    # Drawn along the host's own axes, which need not be the patient's.
    spacing = host.spacing
    grid = VoxelGrid(np.zeros(3), spacing, np.array(host.grid_size), point_spread(blur, spacing))
    dense, masses = dense_points(scene, truth)
    rng = np.random.default_rng([patient.seed, 14])
    sac = Sac(patient, follow_up, [vessel], truth) if patient.aneurysm else None
    voxels = np.empty(host.voxels.shape, np.int16)
    for phase, moments in enumerate(scene.moments):
        volume = host.volume(phase).astype(np.float32)
        if sac:
            _paint_sac(volume, host, grid, sac, vessel, rng)
        points = host.to_index(scene.place(dense, moments)) * spacing
        add_metal(volume, grid, points, masses, rng.uniform(0, 2 * np.pi), scanner.streaks)
        voxels[phase] = as_stored(volume)
    volumes = replace(
        host, voxels=voxels, paths=(), read_options={}, notes=[*host.notes, IMPLANTED]
    )
    return DevicePhantom(volumes, truth, sac.truth if sac else None)


def _paint_sac(
    volume: np.ndarray,
    host: VolumeSequence,
    grid: VoxelGrid,
    sac: Sac,
    vessel: Vessel,
    rng: np.random.Generator,
) -> None:
    """Thrombus around the host's own lumen, with as much noise as the blood there has."""
    box, share = sac.share_of(grid, host.affine / [*grid.spacing, 1])
    indices = np.argwhere(share > 1e-3)
    points = host.to_world((indices + [part.start for part in box])[:, ::-1])
    distance, nearest = KDTree(vessel.line).query(points, distance_upper_bound=25)
    outside = distance - np.append(vessel.radii, 0)[nearest]
    share[tuple(indices.T)] *= ndtr(outside / grid.blur[0])
    blood = tuple(indices[outside < -4].T)
    noise = (volume[box] - np.roll(volume[box], 2, axis=2))[blood].std() / np.sqrt(2)
    grain = ndimage.gaussian_filter(rng.normal(size=share.shape), (0.3, 0.7, 0.7))
    fill_with_thrombus(volume[box], share, grain * noise / grain.std())


def _vessel_along(
    knots: np.ndarray, radii: ArrayLike, patient: Patient, follow_up: FollowUp, start: float
) -> Vessel:
    if knots.shape[1:] != (3,) or len(knots) < 2 or not np.isfinite(knots).all():
        raise InputError("A centreline is two or more points, each of x, y and z.")
    chords, radii = arc_lengths(knots), np.asarray(radii, float)
    if not np.diff(chords).all():
        raise InputError("The centreline repeats a point.")
    if radii.shape not in ((), chords.shape) or not (np.isfinite(radii) & (radii > 0)).all():
        raise InputError("Give one radius above 0, or one for each point of the centreline.")
    line, length, top = (
        curve(knots, STATION_STEP),
        body_length(patient),
        start + follow_up.migration,
    )
    along, end = STATION_STEP * np.arange(len(line)), top + length + EXTENSION * follow_up.extension
    if top < 0 or end > along[-1]:
        raise InputError(
            f"The device would reach from {top:.0f} to {end:.0f} mm along a centreline of "
            f"{along[-1]:.0f} mm. Give it fewer rings, another start or a longer centreline."
        )
    radii = np.interp(along / along[-1], chords / chords[-1], np.broadcast_to(radii, chords.shape))
    return Vessel(
        "body",
        line,
        radii + follow_up.widening / 2 * np.interp(along - top, [0, 50], [1, 0]),
        strains=np.full(len(line), STRAIN * patient.motion),
        sac=np.full(len(line), WALL),
        start=top,
        length=length,
        filled=(-np.inf, np.inf),
        wide=untwisted(line, np.random.default_rng([patient.seed, 15]).normal(size=3)),
        ovality=patient.ovality,
    )
