"""Text and tables for a terminal. Nothing given here is read as markup or as a control code."""

from collections.abc import Sequence
from typing import NamedTuple

import rich.table
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.text import Text


class Table(NamedTuple):
    """Cells as text. The first column names the row; the others are figures, unless `prose`."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: bool = False


def say(text: str = "", style: str = "", indent: int = 0) -> None:
    """Print a paragraph. It is broken into lines only to keep its indent on a terminal."""
    console = Console()
    if console.is_terminal and indent:
        console.print(Padding(_plain(text, style), (0, 0, 0, indent), expand=False))
    else:
        console.print(_plain(" " * indent + text, style), soft_wrap=True)


def show(table: Table) -> None:
    console = Console()
    (console if console.is_terminal else Console(width=160)).print(_drawn(table))


def as_text(table: Table) -> str:
    console = Console(width=160, color_system=None)
    with console.capture() as captured:
        console.print(_drawn(table))
    return captured.get().rstrip()


def _drawn(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(table.header):
        figures = index > 0 and not table.prose
        drawn.add_column(_plain(name), justify="right" if figures else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_plain, row))
    return drawn


def printable(text: str) -> str:
    """`text` with control characters spelled out, as Python would."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
