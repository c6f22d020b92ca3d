"""A progress bar where someone is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int, str], None]]:
    """Gives `advance(steps, what)`. Nothing is drawn into a pipe or a log."""
    if not total or not sys.stderr.isatty():
        yield lambda steps, what: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn(title), bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
    # No thread draws it, since workers are forked while it shows.
    with bars.Progress(
        *columns, bars.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False,
    ) as bar:  # fmt: skip
        task = bar.add_task("", total=total)
        yield lambda steps, what: bar.update(task, advance=steps, description=what, refresh=True)
