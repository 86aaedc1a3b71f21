"""What napari makes a layer from, and the marks that we leave in its metadata."""

from typing import Any

LayerData = tuple[Any, dict[str, Any], str]

ROLE = "shapemaps_role"
"""What the layer shows."""
STUDY = "shapemaps_study"
"""A study on its way from a reader to the viewer's session."""
SCAN = "shapemaps_scan"
"""A scan and its paths, on their way to a session that is still loading."""
CAPTION = "shapemaps_caption"
"""The colour in which the canvas names the layer while it is visible."""
SEQUENCE = "shapemaps_sequence"
"""What writers need to give points back in the data's own terms."""


def feature_name(field: str) -> str:
    """Of one of the landmarks' fields. The feature "confidence" is the segment's."""
    return "tracking_confidence" if field == "confidence" else field
