"""Every choice that shapes a study's results."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from napari_shapemaps.maps import MapSettings

Corner = tuple[float, float, float]


def _for(*stages: str, default: Any = None) -> Any:
    return field(default=default, metadata={"stages": stages})


@dataclass(frozen=True)
class Settings(MapSettings):
    """The shape map's settings, and the arguments of the other stages. None means automatic."""

    count: int | None = _for("detection")
    """How many landmarks to detect."""
    threshold: float | None = _for("detection")
    """The least value of wire, in the scan's units."""
    bone: int = _for("detection", default=0)
    """How many landmarks to add on bone."""
    box: tuple[Corner, Corner] | None = _for("device", "detection")
    """Two opposite corners, in millimetres, of where to look."""
    tissue: bool = _for("detection", default=False)
    """Whether to track tissue in a CT that has no device."""

    scale: bool = _for("alignment", default=True)
    """Whether alignment gives all examples one size."""
    reference: Literal["mean", "first"] = _for("alignment", default="mean")
    """What the examples are aligned to."""
    reflect: bool = _for("alignment", default=False)
    """Whether alignment may mirror. It does anyway among specimens of both hands."""

    n_segments: int | None = _for("segmentation")
    """How many segments. By default, the number with the shortest description."""
    outliers: Literal["auto", "density", "none"] = _for("segmentation", default="auto")
    """The rule for outliers, as for `segment`."""

    def __post_init__(self) -> None:
        """They need not fit one another while a form is filled in. Each stage checks its own."""

    def of(self, stage: str) -> dict[str, Any]:
        """The keyword arguments of one stage."""
        return {name: getattr(self, name) for name in STAGES[stage]}


STAGES = {
    stage: tuple(
        setting.name
        for setting in fields(Settings)
        if stage in setting.metadata.get("stages", ("shape_map",))
    )
    for stage in ("device", "detection", "alignment", "shape_map", "segmentation")
}
