"""A correction of a device and the results that it makes stale, as one step for undo."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

from napari_shapemaps.plugin.session import Session
from napari_shapemaps.progress import Progress, part
from napari_shapemaps.study import Study, device_editing, measured_if_present


def correct_device(
    session: Session,
    visit: int | None,
    change: Callable[..., Study],
    *arguments: Any,
    with_segments: bool = False,
    done: Callable[[str], None] | None = None,
    failed: Callable[[Exception], None] | None = None,
) -> None:
    """Apply `change(study, *arguments)` in the worker, to the open study or a later `visit`.

    The device is measured again, and that visit compared. Segments wait unless `with_segments`,
    since one repair is seldom the last. `done` hears what was changed, and `failed` any error.
    """
    had_device, is_long = (
        session.study.device is not None,
        "progress" in signature(change).parameters,
    )

    def corrected(study: Study, progress: Progress) -> Study:
        step = partial(change, progress=part(progress, 0, 0.4)) if is_long else change
        if visit is not None:
            changed = device_editing.in_visit(study, visit, step, *arguments)
            return changed.compared(part(progress, 0.4, 1), only=visit)
        changed = step(study, *arguments)
        goes_on = with_segments and study.segmentation is not None and changed.device is not None
        return (Study.analysed if goes_on else measured_if_present)(changed, part(progress, 0.4, 1))

    def announce() -> None:
        study = session.study if visit is None else session.study.visits[visit].study
        listed = study.device.corrections if study.device else ("Removed the device",)
        text = f"{listed[-1] if listed else 'Found the device'}."
        session.say(f"{text} Undo takes it back.")
        if not had_device:
            session.scene.afterwards(session.navigator.look_at_device)
        if done is not None:
            done(text)

    session.run("Correcting", corrected, announce, is_edit=True, on_error=failed)
