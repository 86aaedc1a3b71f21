"""A correction of the vessel, as one step for undo."""

from collections.abc import Callable
from typing import Any

from napari_shapemaps.plugin.session import Session
from napari_shapemaps.progress import Progress
from napari_shapemaps.study import Study, device_editing, vessel_editing
from napari_shapemaps.vessel import VesselMeasures


def correct_vessel(
    session: Session,
    visit: int | None,
    change: Callable[..., Study],
    *arguments: Any,
    done: Callable[[str], None] | None = None,
    failed: Callable[[Exception], None] | None = None,
) -> None:
    """Apply `change(study, *arguments)` in the worker, to the open study or a later `visit`.

    `done` hears the new figures, and `failed` any error.
    """

    def corrected(study: Study, progress: Progress) -> Study:
        progress(0.0, "Measuring the vessel")
        if visit is None:
            return change(study, *arguments)
        return device_editing.in_visit(study, visit, change, *arguments)

    def announce() -> None:
        study = session.study if visit is None else session.study.visits[visit].study
        if (vessel := study.vessel) is not None:
            is_of_neck = change in (vessel_editing.place_ostium, vessel_editing.place_fabric_edge)
            text = _neck_text(vessel) if is_of_neck else _sac_text(vessel)
            session.say(f"{text} Undo takes it back.")
            if done is not None:
                done(text)

    session.run("Correcting the vessel", corrected, announce, is_edit=True, on_error=failed)


def _sac_text(vessel: VesselMeasures) -> str:
    return "Now {diameter_mm:.1f} mm wide, and {volume_ml:.0f} ml.".format(**vessel.sac.iloc[0])


def _neck_text(vessel: VesselMeasures) -> str:
    artery, distance = vessel.neck.loc[0, ["artery", "artery_to_fabric_mm"]]
    from_artery = f", {artery} to fabric {distance:.1f} mm" * bool(artery)
    return f"Seal {vessel.seals['length_mm'][0]:.1f} mm{from_artery}."
