"""Tell DICOM by content, since its files may have any name. Imports nothing heavy."""

from pathlib import Path

_BARE_STARTS = (b"\x02\0\0\0UL", b"\x02\0\x01\0OB", b"\x08\0\0\0\x04\0", b"\x08\0\0\0UL")
_BARE_TAGS = (b"\x08\0\x05\0", b"\x08\0\x08\0", b"\x08\0\x12\0", b"\x08\0\x16\0")


def starts_like_dicom(head: bytes) -> bool:
    """Old archives leave out the preamble, and begin with one of the first few tags."""
    return head[128:132] == b"DICM" or head.startswith(_BARE_STARTS + _BARE_TAGS)


def is_dicom(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return starts_like_dicom(file.read(132))
    except OSError:
        return False
