"""Output for people. Users' text is never read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table


def console(*, stderr: bool = False) -> Console:
    terminal = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not terminal.is_terminal:
        terminal.width = 200  # a pipe has no edge to wrap at
    return terminal


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    table = Table(box=box.SIMPLE_HEAD, title=title or None, title_justify="left", pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    console().print(table)


def cell(value: object) -> str:
    """A value as tables show it: scores to three decimals, and a dash where there is none."""
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def progress_bar() -> Progress:
    """A progress display on standard error that stays out of logs and leaves nothing behind."""
    terminal = console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=terminal,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not (terminal.is_terminal or terminal.is_jupyter),
    )
