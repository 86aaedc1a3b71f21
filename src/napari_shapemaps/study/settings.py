"""Every choice that shapes a study's results."""

from dataclasses import dataclass
from typing import Any, Literal

Corner = tuple[float, float, float]


@dataclass(frozen=True)
class Settings:
    """Arguments of the stages, under the names that their functions use. None means automatic."""

    count: int | None = None
    threshold: float | None = None
    bone: int = 0
    box: tuple[Corner, Corner] | None = None

    scale: bool = True
    reference: Literal["mean", "first"] = "mean"
    reflect: bool = False

    model: str = "similarity"
    seed: int = 0
    preset: Literal["default", "published"] = "default"
    subset_size: int | None = None
    noise: float | None = None
    bandwidth: float | None = None
    diffusion_time: float = 1.0
    dimensions: int | None = None

    n_segments: int | None = None
    outliers: Literal["auto", "density", "none"] = "auto"

    def of(self, stage: str) -> dict[str, Any]:
        """The keyword arguments of one stage."""
        return {name: getattr(self, name) for name in STAGES[stage]}


STAGES = {
    "detection": ("count", "threshold", "bone", "box"),
    "alignment": ("scale", "reference", "reflect"),
    "shape_map": (
        "model",
        "seed",
        "preset",
        "subset_size",
        "noise",
        "bandwidth",
        "diffusion_time",
        "dimensions",
    ),
    "segmentation": ("n_segments", "outliers"),
}
