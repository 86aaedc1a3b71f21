"""Units of length, by their usual short names."""

MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "um": 1e-3, "nm": 1e-6, "in": 25.4}
"""The length of each unit."""

_SHORT = {
    "metre": "m",
    "centimetre": "cm",
    "millimetre": "mm",
    "micrometre": "um",
    "micron": "um",
    "\u03bcm": "um",
    "nanometre": "nm",
    "inch": "in",
    "inche": "in",
    "pixel": "px",
}


def unit_name(text: str) -> str:
    """The short name of a unit.

    Parameters
    ----------
    text
        As a file or a person spells it, such as "Millimeters" or "[µm]".

    Returns
    -------
    str
        A key of `MILLIMETRES`, "px", or else `text` without brackets.
    """
    bare = text.strip(" \0()[]")
    spelled = bare.casefold().replace("meter", "metre").removesuffix("s")
    return _SHORT.get(spelled, spelled if bare.casefold() in _SHORT.values() else bare)
