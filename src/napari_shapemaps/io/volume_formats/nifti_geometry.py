"""A NIfTI header states its geometry three times: as sform, as qform and as voxel size."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from napari_shapemaps.errors import ChoiceNeeded
from napari_shapemaps.units import MILLIMETRES, unit_name

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
_SCANNER = 1
"""The code of a form that gives the scanner's own coordinates."""
_ROUNDING = 5e-3
"""Of a step, relative. A quaternion in single precision is no better near a half turn."""
_CHOICES = {"sform": "the sform, as nibabel takes it", "qform": "the qform and the voxel size"}


def placed(path: Path, header: Any, geometry: str | None) -> tuple[np.ndarray, list[str]]:
    """The affine in LPS millimetres, and notes on what the header leaves in doubt."""
    if geometry not in (None, *_CHOICES):
        raise ChoiceNeeded(path, "has no such geometry.", "geometry", _CHOICES)
    sizes = np.where(header["pixdim"][1:4], header["pixdim"][1:4], 1).astype(float)
    sform, qform = header.get_sform(coded=True)[0], None
    with nullcontext() if sform is None else suppress(ValueError):  # not a rotation
        qform = header.get_qform(coded=True)[0]
    notes: list[str] = []
    if sform is None and qform is None:
        affine = RAS_TO_LPS @ np.diag([*sizes, 1])
    elif sform is None or (geometry == "qform" and qform is not None):
        affine = qform
    elif geometry == "sform":
        affine = sform
    else:
        affine, notes = _reconciled(sform, qform, sizes, header["sform_code"] == _SCANNER)
    affine = RAS_TO_LPS @ affine
    affine[:3] *= MILLIMETRES.get(unit_name(header.get_xyzt_units()[0]), 1.0)
    return affine, notes


def _reconciled(
    sform: np.ndarray, qform: np.ndarray | None, sizes: np.ndarray, of_scanner: bool
) -> tuple[np.ndarray, list[str]]:
    """As ITK and 3D Slicer place the scan, so that their landmarks and labels fit it."""
    steps = np.linalg.norm(sform[:3, :3], axis=0)
    if qform is not None and np.allclose(qform, np.eye(4)) and not _close(steps, 1):
        qform = None  # it was never filled in
    differ = qform is not None and not _agree(sform, qform)
    if qform is not None and differ and not of_scanner:
        return qform, [
            "The file's sform places the scan elsewhere than its qform. The qform is used, as in "
            "3D Slicer. For the other, set geometry to sform."
        ]
    if not (_close(steps, sizes) or _close(_thicknesses(sform), sizes) or _close(sizes, 1)):
        stated = " × ".join(f"{size:.4g}" for size in sizes)
        if _close(steps, 1):
            note = (
                f"The file's sform gives directions only. The voxel size is its pixdim, {stated}."
            )
            return sform @ np.diag([*sizes / steps, 1]), [note]
        return sform, [f"The voxel size is the sform's, although the file's pixdim says {stated}."]
    note = (
        "The file's qform places the scan elsewhere than its sform. The sform is used, as in "
        "3D Slicer. For the other, set geometry to qform."
    )
    return sform, [note] if differ else []


def _agree(sform: np.ndarray, qform: np.ndarray) -> bool:
    """Whether the qform is the sform, as far as it can be: it holds no shear."""
    header = nibabel.Nifti1Header()
    header.set_qform(sform)
    misses = (np.linalg.solve(qform, each) - np.eye(4) for each in (sform, header.get_qform()))
    # The axes to within rounding, and the origin to a tenth of a voxel.
    return any((np.abs(miss) < [_ROUNDING] * 3 + [0.1]).all() for miss in misses)


def _thicknesses(affine: np.ndarray) -> np.ndarray:
    """The voxel's size at right angles, which under gantry tilt is less than the step."""
    return np.abs(np.diag(np.linalg.qr(affine[:3, :3])[1]))


def _close(sizes: np.ndarray, others: np.ndarray | float) -> bool:
    return np.allclose(sizes, others, rtol=_ROUNDING, atol=0)
