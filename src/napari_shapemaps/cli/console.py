"""What the commands print. Results go to standard output, and all else to standard error."""

import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from napari_shapemaps.progress import Progress

out = Console(soft_wrap=True)
err = Console(soft_wrap=True, stderr=True)


def plain(text: str, style: str = "") -> Text:
    """One line that stays text: neither Rich's markup nor a terminal's codes are obeyed."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return Text(printable.encode(out.encoding, "replace").decode(out.encoding), style)


def say(text: str) -> None:
    out.print(plain(text))


def error(text: str, details: Iterable[str] = ()) -> None:
    err.print(Text("Error:", "bold red"), plain(text))
    for line in details:
        err.print(plain(f"  {line}"))


def caution(text: str) -> None:
    err.print(Text("Caution:", "bold yellow"), plain(text))


def notes(texts: Iterable[str]) -> None:
    for text in texts:
        err.print(Text("Note:", "bold"), plain(text))


def swatch(colour: str, name: str) -> Text:
    return Text.assemble(("  ", f"on {colour}"), " ", plain(name))


def table(names: Sequence[Text], columns: Mapping[str, Sequence[str]]) -> None:
    """A row for each name, with the columns' cells to its right."""
    grid = Table("", box=None)
    for heading in columns:
        grid.add_column(plain(heading), justify="right")
    for name, *cells in zip(names, *columns.values(), strict=True):
        grid.add_row(name, *map(plain, cells))
    out.print(grid)


def wrote(paths: Sequence[Path]) -> None:
    if len(paths) == 1:
        say(f"Wrote {paths[0]}")
    else:
        say(f"Wrote {len(paths)} files to {paths[0].parent}: {_listed(paths)}")


@contextmanager
def progress_bar(step: str) -> Iterator[Progress]:
    """A bar that goes away when the block ends. In a log or a pipe, nothing is shown."""
    from rich import progress as bars

    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    bar = bars.Progress(*columns, console=err, transient=True, disable=not err.is_terminal)
    with _unwinding_when_killed(), bar:
        task = bar.add_task(step, total=1)
        yield lambda done, current: bar.update(task, completed=done, description=current or step)


@contextmanager
def _unwinding_when_killed() -> Iterator[None]:
    """So that a plain `kill`, as from a cluster's scheduler, leaves no half-written files."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _listed(paths: Sequence[Path]) -> str:
    names = [path.name for path in paths]
    return ", ".join(names if len(names) <= 32 else [*names[:2], "...", names[-1]])
