"""A bare matrix with one example in each row or in each column."""

import numpy as np

from napari_shapemaps.io.landmark_formats.picture_files import picture_size, pictures_in
from napari_shapemaps.io.landmark_formats.source import Content, Source
from napari_shapemaps.landmarks import ExampleImage

_PATTERNS = {
    "xxyy": (2, "all x, then all y"),
    "xyxy": (2, "x and y of each landmark in turn"),
    "xxyyzz": (3, "all x, then all y, then all z"),
    "xyzxyz": (3, "x, y and z of each landmark in turn"),
}


def recognises(source: Source) -> bool:
    widths = source.head_widths
    return len(widths) > 1 and widths[0] == widths[1] > 3


def read(source: Source) -> Content:
    matrix = source.table(source.lines(comment="#"), widths=())
    readings = {
        f"{direction}-{pattern}": (_arranged(examples, pattern), direction[:-1], meaning)
        for direction, examples in (("rows", matrix), ("columns", matrix.T))
        for pattern, (dims, meaning) in _PATTERNS.items()
        if examples.size and examples.shape[1] % dims == 0
    }
    if not readings:
        raise source.error("is a matrix whose rows and columns hold neither pairs nor triples.")
    choices = {
        layout: f"{len(coords)} examples of {coords.shape[1]} landmarks, each a {way} of {meaning}"
        for layout, (coords, way, meaning) in sorted(
            readings.items(), key=lambda reading: _roughness(reading[1][0])
        )
    }
    coords = readings[source.choice("layout", "How is the matrix laid out?", choices)][0]
    content = Content(coords=coords)
    pictures = pictures_in(source.path.parent)
    if len(pictures) == len(coords) and coords.shape[2] == 2:
        content["example_names"] = [picture.stem for picture in pictures]
        content["named_after"] = pictures
        content["ordering"] = "specimens"
        if scale := _pixels_per_unit(source, coords, picture_size(pictures[0])):
            content["images"] = [ExampleImage(p, np.diag([scale, scale, 1.0])) for p in pictures]
    return content


def _arranged(examples: np.ndarray, pattern: str) -> np.ndarray:
    dims = _PATTERNS[pattern][0]
    if pattern.startswith("xx"):
        return examples.reshape(len(examples), dims, -1).transpose(0, 2, 1)
    return examples.reshape(len(examples), -1, dims)


def _roughness(coords: np.ndarray) -> float:
    """Low where examples are alike and the axes are not, as in the right layout.

    A wrong layout pairs numbers of one axis, or of two examples, which flattens the shape.
    """
    sample = np.nan_to_num(coords[:200])
    mean = sample.mean(axis=0)
    with np.errstate(all="ignore"):
        thinnest = np.linalg.eigvalsh(np.nan_to_num(np.cov(mean.T, bias=True)))[0]
        steps = np.square(np.diff(mean, axis=0)).sum() / len(mean)
        return float((sample.var(axis=0).mean() + steps) / max(thinnest, 1e-300))


def _pixels_per_unit(source: Source, coords: np.ndarray, size: tuple[int, int] | None) -> float:
    """What lays the landmarks over their pictures, or 0 if that cannot be told."""
    if "pixels" in source.options:
        return float(source.typed("pixels", "How many pixels make one unit?", 1)[0])
    reach = np.nan_to_num(coords).max(axis=(0, 1))
    if size is not None and not (coords < -1).any():
        # Positions are pixels, or else shares of the picture's height, as in the IMM's hands.
        for scale, fits in ((1, reach.min() > 10), (size[1], reach[0] > 1)):
            if fits and (reach * scale <= np.multiply(size, 1.02)).all():
                source.notes.append(
                    f"The folder's pictures were paired with the examples in order, at {scale} "
                    "pixels to the unit. The option pixels sets another factor."
                )
                return scale
    source.notes.append("To see the folder's pictures, set the option pixels: pixels to the unit.")
    return 0
