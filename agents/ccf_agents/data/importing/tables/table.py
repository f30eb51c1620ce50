"""One way of seeing a file as cells of text: under a separator, or as one of its sheets."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from ccf_agents.data.importing.tables.cells import is_missing, is_value

HEAD_LINES = 1000
CELLS = pl.exclude("line", "size")
COMMENT = r"(#+|%|//|```)\s*"
STRAY_QUOTE = "″"  # Stands in for a quote that encloses no cell.
BLANK = "#blank line"  # Stands in for one, which would else look like a row of empty cells.

Reader = Callable[[int | None], Iterator[pl.DataFrame]]
"""Yields all rows in blocks, at least so many cells wide; or for None, the first rows in full."""


class Row(NamedTuple):
    """A line's cells, without the empty ones at its end or its comment mark."""

    line: int
    cells: list[str]
    comment: bool

    def cell(self, column: int) -> str:
        """Return a cell, which is empty beyond the row's end."""
        return self.cells[column] if column < len(self.cells) else ""

    def values(self) -> int:
        """Count the cells that hold a number or a time."""
        return 0 if self.comment else sum(map(is_value, self.cells))


@dataclass(frozen=True)
class Table:
    """Cells come as frames of stripped strings named "0", "1", ..., with each row's "line".

    Where rows may differ in length, "size" counts the cells that were written, empty or not.
    """

    read: Reader
    sheet: str = ""
    separator: str = ""
    open_line: int = 0
    """The last line if it has no line end, and so may be cut short."""
    stamps: Callable[[], pl.Series] | None = None
    """Returns, for each line of a terminal capture, the time at which it arrived."""

    @cached_property
    def head(self) -> list[Row]:
        """The first rows that are not blank lines."""
        return [row for b in self.read(None) for row in rows_of(b.filter(pl.col("0") != BLANK))]


def from_columns(columns: list[pl.Series], lines: pl.Series | None = None) -> Reader:
    """Return `Table.read` for cells that are already apart."""
    cells = pl.DataFrame({str(k): column for k, column in enumerate(columns)})
    cells = cells.select(pl.all().cast(pl.String).fill_null("").str.strip_chars())
    cells = cells.with_row_index("line", 1) if lines is None else cells.with_columns(line=lines)
    return lambda width: iter([cells.head(HEAD_LINES) if width is None else cells])


def rows_of(cells: pl.DataFrame) -> Iterator[Row]:
    """Yield a frame's rows."""
    for line, *texts in cells.select("line", CELLS).iter_rows():
        mark = not is_missing(texts[0]) and re.match(COMMENT, texts[0])  # #N/A is no comment.
        if mark:
            texts[0] = texts[0][mark.end() :].strip(STRAY_QUOTE)
        while texts and not texts[-1]:
            texts.pop()
        yield Row(line, texts, bool(mark))
