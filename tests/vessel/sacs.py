"""Synthetic aneurysms with their truth, each scanned and measured once."""

from functools import cache

import napari_shapemaps as sm
from napari_shapemaps.samples import Aneurysm, Patient, Scanner, device_phantom

XYZ = ["x_mm", "y_mm", "z_mm"]
ROUTINE = Scanner(phases=1, spacing=(0.75, 0.75, 1.0), blur=0.5, noise_hu=15, field="device")
ABDOMEN = Patient(seed=3, aneurysm=Aneurysm(diameter=58, lobes=0.05))
TUBE = Patient("tube", rings=6, aneurysm=Aneurysm(diameter=44, neck=10))


@cache
def measured(patient, scanner=ROUTINE):
    phantom = device_phantom(patient, scanner)
    device = sm.find_device(phantom.volumes)
    return phantom, device, sm.measure_vessel(phantom.volumes, device)
