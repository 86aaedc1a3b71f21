"""The `shapemaps` command.

Each command imports what it needs when it runs, so that `--help` answers at once.
"""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from napari_shapemaps.cli import console
from napari_shapemaps.cli.agree import agree
from napari_shapemaps.cli.batch import batch
from napari_shapemaps.cli.compare import compare
from napari_shapemaps.cli.convert import convert
from napari_shapemaps.cli.demo import demo
from napari_shapemaps.cli.device import device
from napari_shapemaps.cli.eigen_command import eigen_images
from napari_shapemaps.cli.model_commands import appearance_model, impute, shape_model, sparse
from napari_shapemaps.cli.morphometric_commands import modules, slide
from napari_shapemaps.cli.segment import segment
from napari_shapemaps.cli.track import track
from napari_shapemaps.cli.view import view
from napari_shapemaps.errors import ShapeMapsError
from napari_shapemaps.report import AlreadyExists

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # its tracebacks can show patient data in local variables
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, view, device, compare, segment, track, batch, agree, convert):
    app.command()(command)
for model_command in (slide, shape_model, modules, appearance_model, eigen_images, impute, sparse):
    app.command(rich_help_panel="Statistical models")(model_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        console.say(f"napari-shapemaps {version('napari-shapemaps')}")
        raise typer.Exit


@app.callback()
def _shapemaps(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find which parts move together, how much, and how sure that is.

    Start with `shapemaps demo`. Research software, not a medical device.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 0 if it worked, 1 after an error, 2 after a wrong command line."""
    # The libraries leave a great many long-lived objects. Searching them for garbage, during the
    # imports and again at exit, would take a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads would spin for an eighth of `device`'s time. Read when NumPy loads.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    try:
        app(arguments, prog_name="shapemaps")
    except AlreadyExists as error:
        console.error(f"{error.path} already exists. Choose another place, or add --overwrite.")
    except (ShapeMapsError, OSError) as error:
        console.error(str(error), getattr(error, "__notes__", ()))
    except MemoryError:
        console.error("There is not enough memory. Crop the scan, or use fewer landmarks.")
    sys.exit(1)
