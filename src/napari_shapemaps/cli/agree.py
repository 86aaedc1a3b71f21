"""`shapemaps agree`"""

from pathlib import Path
from typing import Annotated

import typer

from napari_shapemaps.cli import console
from napari_shapemaps.cli.options import OUTPUT, Overwrite, option

_SHOWN = {"Bias": "bias", "Lower limit": "lower_limit", "Upper limit": "upper_limit", "ICC": "icc"}


def agree(
    first: Annotated[
        Path, typer.Argument(help="One reader's cohort results, or studies.", exists=True)
    ],
    second: Annotated[Path, typer.Argument(help="The other's, of the same scans.", exists=True)],
    *,
    out: Annotated[Path, option(OUTPUT, "The table, as CSV or Excel.", "--out", "-o")],
    overwrite: Overwrite = False,
) -> None:
    """Say how well two readers' corrected studies agree: bias, limits of agreement and ICC."""
    from napari_shapemaps.cohort import compare_readers
    from napari_shapemaps.io import write_table
    from napari_shapemaps.report import check_writable, formatted

    check_writable([out], overwrite=overwrite)
    with console.progress_bar("Reading the studies") as progress:
        table = compare_readers(first, second, progress=progress)
    columns = {
        "n": table["n"].astype(str),
        "Unpaired": (table["only_first"] + table["only_second"]).astype(str),
    }
    columns |= {title: formatted(table[name].round(3), gap="-") for title, name in _SHOWN.items()}
    names = table["figure"].str.replace("_", " ") + " (" + table["unit"] + ")"
    console.table([*map(console.plain, names)], columns)
    write_table(table, out)
    console.wrote([out])
