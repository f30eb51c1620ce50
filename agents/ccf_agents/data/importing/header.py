"""Find a log's separator, its header, and the columns that were asked for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ccf_agents.data.importing.cells import is_missing
from ccf_agents.data.importing.rows import DELIMITERS, Row, split_rows

_SAMPLE_LINES = 500
_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\]|/\s*\w{1,4})$")


class Header(NamedTuple):
    """Where a table begins. Without a row of names, columns are called "column 1" and so on."""

    delimiter: str
    line: int
    names: list[str]

    def column(self, wanted: str) -> int:
        """Return the index of a column given by name, or by number from 1."""
        found = _matches(self.names, wanted)
        if len(found) > 1:
            numbers = " and ".join(str(index + 1) for index in found)
            raise ValueError(f"columns {numbers} are all called {wanted!r}; give a number instead")
        if found:
            return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        raise ValueError(f"it has no column {wanted!r}; {self.listing()}")

    def listing(self) -> str:
        """Name the columns, for an error message."""
        shown = ", ".join(repr(name[:40]) for name in self.names[:20])
        return f"its columns are {shown}{', ...' * (len(self.names) > 20)}"


def find_header(text: str, wanted: Sequence[str]) -> Header:
    """Return the header that has the `wanted` names above numbers, else the likeliest one."""
    lines = text.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    tables = {delimiter: _sample("\n".join(lines), delimiter) for delimiter in DELIMITERS}
    ranked = sorted(DELIMITERS, key=lambda delimiter: -_share_of_values(tables[delimiter]))
    names = [name for name in wanted if not name.isdecimal()]
    named = [
        (*found, delimiter)
        for delimiter in ranked
        if names and (found := _named_row(tables[delimiter], names))
    ]
    if named:
        _, row, delimiter = max(named, key=lambda candidate: candidate[0] > 0)
        return Header(delimiter, row.line, row.cells)
    return _guess(tables[ranked[0]], ranked[0])


def _sample(text: str, delimiter: str) -> list[Row]:
    rows = []
    with suppress(ValueError):  # The full reading reports it, if this is the separator.
        for row in split_rows(text, delimiter):
            rows.append(row)
    return rows


def _share_of_values(rows: list[Row]) -> float:
    cells = sum(not is_missing(c) for row in rows[-50:] if not row.comment for c in row.cells)
    return sum(row.values() for row in rows[-50:]) / max(cells, 1)


def _named_row(rows: list[Row], names: Sequence[str]) -> tuple[int, Row] | None:
    """Titles and notes may use the names too: take the row with the most values beneath it."""
    scored = []
    for index, row in enumerate(rows):
        if row.values() < len(row.cells) and all(_matches(row.cells, name) for name in names):
            below = [other for other in rows[index + 1 : index + 6] if not other.comment]
            score = sum(other.values() for other in below if len(other.cells) <= len(row.cells))
            scored.append((score, row))
    if not scored:
        return None
    score, best = max(scored, key=lambda pair: pair[0])
    return score, next(row for _, row in scored if row.cells == best.cells)


def _guess(rows: list[Row], delimiter: str) -> Header:
    """Take the first row as wide as the table, of the rows of text just above its numbers."""
    shapes = [(len(row.cells), row.values()) for row in rows]
    common = Counter(shape for shape in shapes if shape[1]).most_common(1)
    if not common:
        raise ValueError(f"it has no rows of numbers in its first {_SAMPLE_LINES} lines")
    width, start = common[0][0][0], shapes.index(common[0][0])
    while start and shapes[start - 1][1] * 2 > shapes[start - 1][0]:  # Rows with an empty cell.
        start -= 1
    above = [row for row in rows[max(start - 2, 0) : start] if len(row.cells) >= width]
    titles = [row for row in above if not row.values() and all(row.cells[1:])]
    if titles:
        return Header(delimiter, titles[0].line, titles[0].cells)
    return Header(delimiter, rows[start].line - 1, [f"column {k + 1}" for k in range(width)])


def _matches(names: Sequence[str], wanted: str) -> list[int]:
    """Match exactly; failing that, ignore case and spacing; failing that, a unit too."""
    plain = _plain(wanted)
    return (
        [k for k, name in enumerate(names) if name == wanted]
        or [k for k, name in enumerate(names) if plain and _plain(name) == plain]
        or [k for k, name in enumerate(names) if plain and _plain(_UNIT.sub("", name)) == plain]
    )


def _plain(name: str) -> str:
    return re.sub(r"[\s_'-]+", "", unicodedata.normalize("NFKC", name).casefold())
