"""Morphologika text files: bracketed sections."""

import re

from napari_shapemaps.io.landmark_formats.source import Content, Line, Source


def recognises(source: Source) -> bool:
    sections = re.findall(r"^\s*\[(\w+)\]", source.head.casefold(), re.MULTILINE)
    return {"individuals", "landmarks"} <= set(sections)


def read(source: Source) -> Content:
    sections: dict[str, list[Line]] = {}
    rows: list[Line] = []
    for line in source.lines(comment=("'", "’", "\u2018")):
        if line.text[0] == "[" and (heading := re.match(r"\[\s*(\w+)\s*\]\s*(.*)", line.text)):
            rows = sections.setdefault(heading[1].casefold(), [])
            rows.extend([Line(line.number, heading[2])] if heading[2] else [])
        else:
            rows.append(line)
    for name in ("individuals", "landmarks", "dimensions"):
        if not sections.get(name):
            raise source.error(f"has no section [{name}], or it is empty.")
    counts = [sections[name][0] for name in ("individuals", "landmarks", "dimensions")]
    n, m, dims = (source.count(line.text, line) for line in counts)
    source.check_size(n * m, counts[1])
    if dims not in (2, 3):
        raise source.error("the dimension should be 2 or 3.", counts[2])
    points = source.table(sections.get("rawpoints", []), (dims,))
    source.check_count(len(points), n * m, counts[0])
    source.blank_out(points, 9999)
    content = Content(coords=points.reshape(n, m, dims))
    if len(names := sections.get("names", [])) == n:
        content["example_names"] = [line.text for line in names]
    elif names:
        source.notes.append(f"There are {len(names)} names for {n} specimens, so none was used.")
    return content
