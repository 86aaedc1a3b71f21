"""Accuracy, intervals and time of comparing visits, on synthetic patients.

    python benchmarks/visits.py [--cases 12] [--seed 500] [--simpleitk]

--simpleitk also registers each pair with SimpleITK's rigid registration, which takes minutes.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import SimpleITK as sitk
from scipy.spatial import KDTree

from napari_shapemaps.device import NoDevice, find_device, measure_device
from napari_shapemaps.samples import FollowUp, Patient, Scanner, device_phantom
from napari_shapemaps.segments import measure_coupling
from napari_shapemaps.visits import Examination, NotComparable, measure_change

XYZ = ["x_mm", "y_mm", "z_mm"]


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def examined(volumes):
    device = find_device(volumes)
    return Examination(volumes, device, measure_device(volumes, device))


def visits_of(number, seed):
    """A gated scan and a later one. A third are unchanged, a third gated, and a quarter bent."""
    rng = np.random.default_rng(seed)
    patient = Patient.random(seed, rings=int(rng.integers(6, 10)))
    follow_up = FollowUp(bend=rng.uniform(0.5, 2) * (number % 4 == 3))
    if number % 3:
        slide, widening = rng.uniform(-10, 22), rng.uniform(0, 2.5)
        follow_up = replace(
            follow_up, migration=slide, widening=widening, extension=number % 6 == 2
        )
    first = Scanner.random(2 * seed, phases=6, margin=tuple(rng.uniform(15, 35, 2)))
    later = Scanner.random(
        2 * seed + 1,
        phases=6 if number % 6 < 2 else 1,
        margin=tuple(rng.uniform(15, 35, 2)),
        turn=tuple(rng.normal(0, 10, 3)),
    )
    return device_phantom(patient, first), device_phantom(patient, later, follow_up), follow_up


def moved(transform, points):
    return points @ transform[:3, :3].T + transform[:3, 3]


def true_rings(visit, truth, numbers):
    found = visit.measures.rings[[*XYZ, "diameter_mm"]].to_numpy()[numbers - 1]
    return KDTree(np.c_[truth.ring_centres.mean(0), truth.ring_diameters.mean(0)]).query(found)[1]


def amplitudes(centres):
    return np.linalg.norm(centres[:, None] - centres, axis=-1).max((0, 1))


def relative_motion(truth, first, second):
    landmarks = truth.landmarks(40 * len(truth.rings))
    table = measure_coupling(landmarks, landmarks.labels).table().set_index(["first", "second"])
    pairs = pd.MultiIndex.from_arrays(np.sort([first, second], axis=0) + 1)
    return table.relative_motion.reindex(pairs).to_numpy()


def ring_truths(change, first, before, after, back):
    """Each table and column, with its true values."""
    rows = true_rings(first, before, change.rings.ring.to_numpy())
    partners = pd.Index(after.rings.serial).get_indexer(before.rings.serial[rows])
    centres, later_centres = before.ring_centres[:, rows], after.ring_centres[:, partners]
    widths, later_widths = before.ring_diameters[:, rows], after.ring_diameters[:, partners]
    shifts, axes = moved(back, later_centres.mean(0)) - centres.mean(0), before.ring_axes.mean(0)
    turns = np.cross(axes[rows], after.ring_axes.mean(0)[partners] @ back[:3, :3].T)
    truths = {
        "migration_mm": (shifts * axes[rows]).sum(1),
        "displacement_mm": np.linalg.norm(shifts, axis=1),
        "tilt_deg": np.degrees(np.arcsin(np.linalg.norm(turns, axis=1))),
        "diameter_change_mm": later_widths.mean(0) - widths.mean(0),
        "pulsatility_change_mm": np.ptp(later_widths, axis=0) - np.ptp(widths, axis=0),
        "amplitude_change_mm": amplitudes(later_centres) - amplitudes(centres),
    }
    yield from ((change.rings, name, true) for name, true in truths.items())
    if len(change.coupling):
        at = [
            pd.Index(change.rings.ring).get_indexer(change.coupling[n]) for n in ("first", "second")
        ]
        true = relative_motion(after, *partners[at]) - relative_motion(before, *rows[at])
        yield change.coupling, "relative_motion_change_mm", true


def simpleitk(first, later):
    """Later to first, by mutual information on bone, from the shift that joins the two devices."""
    images = []
    for visit in (first, later):
        image = sitk.GetImageFromArray(visit.volumes.volume(visit.device.phase).astype("f4"))
        image.SetSpacing(visit.volumes.spacing.tolist())
        image.SetOrigin(visit.volumes.affine[:3, 3].tolist())
        images.append(sitk.Clamp(image, lowerBound=40, upperBound=1200))
    centres = [visit.device.points.mean(0) for visit in (first, later)]
    bright = np.argwhere(sitk.GetArrayViewFromImage(images[0]) > 150)
    far = KDTree(first.device.points).query(first.volumes.to_world(bright[:, ::-1]))[0] > 18
    mask = np.zeros(images[0].GetSize()[::-1], "u1")
    mask[tuple(bright[far].T)] = 1
    mask = sitk.GetImageFromArray(mask)
    mask.CopyInformation(images[0])
    transform = sitk.Euler3DTransform(centres[0], 0, 0, 0, centres[1] - centres[0])
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricFixedMask(sitk.BinaryDilate(mask, [3, 3, 3]))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel([0.5, 0.2, 0.03], 1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.005, 150)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([3, 1.5, 0])
    method.SetInitialTransform(transform)
    method.Execute(*images)
    onto = np.eye(4)
    onto[:3, :3] = np.reshape(transform.GetMatrix(), (3, 3))
    onto[:3, 3] = transform.TransformPoint((0, 0, 0))
    return np.linalg.inv(onto)


def is_refused(first, later):
    try:
        measure_change(first, later)
    except NotComparable:
        return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=12)
    parser.add_argument("--seed", type=int, default=500)
    parser.add_argument("--simpleitk", action="store_true")
    options = parser.parse_args()
    cases, misses, refusals, stranger = [], defaultdict(list), [], None
    for number in range(options.cases):
        before, after, follow_up = visits_of(number, options.seed + number)
        try:
            if not cases:  # compiles the loops
                measure_change(examined(before.volumes), examined(after.volumes))
            (first, later), analysing = timed(
                lambda scans=(before, after): [examined(scan.volumes) for scan in scans]
            )
            change, comparing = timed(lambda pair=(first, later): measure_change(*pair))
        except (NoDevice, NotComparable) as error:
            print(f"Case {number} gives no figures: {error}")
            continue
        if stranger:
            refusals.append(is_refused(stranger, later))
        stranger, back = first, before.truth.pose @ np.linalg.inv(after.truth.pose)
        wire, top = after.truth.wire[0], slice(len(after.truth.wire[0]) // 10)

        def miss(transform, wire=wire[top], back=back):
            return np.linalg.norm(moved(transform, wire) - moved(back, wire), axis=1).mean()

        case = {
            "slide, mm": follow_up.migration,
            "bend, deg": follow_up.bend,
            "rings": len(before.truth.rings),
            "followed": len(change.rings),
            "called changed": "No change" not in change.summary,
            "mean migration, mm": change.profile.migration_mm.mean(),
            "analysing, s": analysing,
            "comparing, s": comparing,
            "miss at the top, mm": miss(change.registration.transform),
        }
        if options.simpleitk:
            transform, seconds = timed(lambda pair=(first, later): simpleitk(*pair))
            case |= {"SimpleITK, mm": miss(transform), "SimpleITK, s": seconds}
        cases.append(case)
        if len(change.rings) and len(before.truth.rings):
            for table, name, true in ring_truths(change, first, before.truth, after.truth, back):
                stem, unit = name.rsplit("_", 1)
                rows = np.c_[abs(table[name] - true), table[f"{stem}_error_{unit}"]]
                misses[name, "bent" if follow_up.bend else "straight"] += [*rows]

    print(pd.DataFrame(cases).round(2).to_string(), end="\n\n")
    figures = []
    for (name, spine), rows in sorted(misses.items()):
        errors, stated = np.array(rows)[np.isfinite(rows).all(1)].T
        if len(errors):
            held = np.mean(errors <= stated)
            figures.append((name, spine, len(errors), errors.mean(), np.median(stated), held))
    headings = ["figure", "spine", "count", "mean error", "median stated", "held"]
    print(pd.DataFrame(figures, columns=headings).round(3).to_string(index=False))
    print(f"\nOther patients refused: {sum(refusals)} of {len(refusals)}")


if __name__ == "__main__":
    main()
