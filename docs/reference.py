"""Write docs/reference.md from the docstrings.

python docs/reference.py
"""

import inspect
import pkgutil
from pathlib import Path

import docstring_parser

import napari_shapemaps as sm

PAGE = Path(__file__).with_suffix(".md")
TASKS = {
    "Data": "LandmarkSequence VolumeSequence LabelVolume Study reformat.Calliper",
    "Files": """read_volumes write_volumes read_labels write_labels read_landmarks write_landmarks
        export_study""",
    "The device": """find_device measure_device Device device.Branch device.Ring device.OtherMetal
        DeviceMeasures device.leave_out device.take_in device.split_ring device.merge_rings
        device.rename_ring device.flip_direction""",
    "Visits and cohorts": "compare_visits visits.Change visits.Registration cohort.run_cohort",
    "Landmarks in a scan": """detect_landmarks track_landmarks ct.tracking.track_again
        ct.snap_to_wire ct.label_volumes ct.density_volumes carry_labels""",
    "Shape maps": "compute_shape_map ShapeMap segment Segmentation measure_coupling Coupling",
    "Motion": "measure_motion measures.Motion distance_curve compare_labels spatial_clusters",
    "Shape and appearance": """align fit_shape_model relate_scores fit_appearance_model
        fit_eigen_images""",
    "Gaps and sparse sets": "impute compare_imputation choose_landmarks sampling_curve",
    "Synthetic data": "samples.device_phantom samples.Patient samples.Scanner samples.FollowUp",
    "Errors": "ShapeMapsError ChoiceNeeded NoDevice visits.NotComparable Cancelled",
}


def on_one_line(text):
    return " ".join((text or "").split()).replace("|", r"\|")


def call_of(name, function):
    """The call with its defaults, and without the annotations that make it long."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    call = str(inspect.Signature(parameters))
    for parameter in parameters:
        if inspect.isfunction(parameter.default):
            call = call.replace(repr(parameter.default), parameter.default.__name__)
        elif len(repr(parameter.default)) > 40 and parameter.default is not parameter.empty:
            call = call.replace(repr(parameter.default), "...")
    return f"`{name}{call}`"


def members_of(kind):
    """Rows for the documented properties and methods."""
    for name, member in inspect.getmembers(kind):
        is_method = inspect.isfunction(member) or inspect.ismethod(member)
        is_property = isinstance(member, property) or hasattr(member, "attrname")
        if name[0] != "_" and (is_method or is_property) and member.__doc__:
            summary = docstring_parser.parse(member.__doc__).short_description
            yield (call_of(name, member) if is_method else f"`{name}`"), summary


def entry(name):
    thing = pkgutil.resolve_name(f"{sm.__name__}.{name}")
    text = docstring_parser.parse_from_object(thing, docstring_parser.Style.NUMPYDOC)
    rows = [(f"`{parameter.arg_name}`", parameter.description) for parameter in text.params]
    lines = [f"### {name}", ""]
    if inspect.isclass(thing):
        rows += members_of(thing)
    else:
        lines += [call_of(name, thing), ""]
    lines += ["\n\n".join(filter(None, [text.short_description, text.long_description])), ""]
    if text.returns:
        rows.append((f"Returns `{text.returns.type_name}`", text.returns.description))
    rows += [(f"Raises `{error.type_name}`", error.description) for error in text.raises]
    if rows:
        lines += ["| | |", "|---|---|", *(f"| {a} | {on_one_line(b)} |" for a, b in rows), ""]
    return lines


def page():
    lines = [
        "# Reference",
        "",
        "Names are within `napari_shapemaps`. `docs/reference.py` writes this page from the "
        "docstrings; [Using Python](python.md) has the conventions.",
        "",
        " · ".join(f"[{task}](#{task.lower().replace(' ', '-')})" for task in TASKS),
        "",
    ]
    for task, names in TASKS.items():
        lines += [f"## {task}", "", *(line for name in names.split() for line in entry(name))]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
