"""Find the table in a file, its header, and the columns that were asked for."""

import gzip
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ccf_agents.data.importing.tables.cells import is_missing, is_text, is_value, rise
from ccf_agents.data.importing.tables.table import HEAD_LINES, Row, Table
from ccf_agents.data.importing.tables.text import decode, text_tables
from ccf_agents.data.importing.tables.workbooks import mat_tables, sheet_tables
from ccf_agents.data.importing.units import TIME_WORDS, words
from ccf_agents.limits import MAX_LOG_BYTES

_UNIT = re.compile(r"\s*(\([^()]*\)|\[[^\[\]]*\]|/\s*\w{1,4}| in \w{1,4})$")


class Header(NamedTuple):
    """Where a table begins. Without a row of names, columns are called "column 1" and so on."""

    table: Table
    line: int
    names: list[str]

    def below(self) -> list[Row]:
        """Return the first rows under the names, without comments."""
        return [row for row in self.table.head if row.line > self.line and not row.comment]

    def column(self, wanted: str) -> int:
        """Return the index of a column given by name, or else by number from 1."""
        found = _matches(self.names, wanted)
        if len(found) > 1:
            numbers = " and ".join(str(index + 1) for index in found)
            raise ValueError(f"columns {numbers} are all called {wanted!r}; give a number instead")
        if found:
            return found[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        garbled = not (wanted.isascii() or "".join(self.names).isascii())
        advice = "; if they look wrong, pass the file's --encoding" * garbled
        raise ValueError(f"it has no column {wanted!r}; {self.listing()}{advice}")

    def listing(self) -> str:
        """Name the columns, for an error message."""
        shown = ", ".join(repr(name[:40]) for name in self.names[:20])
        return f"its columns are {shown}{', ...' * (len(self.names) > 20)}"


def find_header(
    path: Path, wanted: Sequence[str], encoding: str | None, notes: list[str]
) -> Header:
    """Return the header that has the `wanted` names above numbers, else the likeliest one."""
    tables = sorted(
        _tables(path, wanted, encoding), key=lambda table: -_share_of_values(table.head)
    )
    if not tables:
        raise ValueError("it is empty")
    names = [name for name in wanted if not name.isdecimal()]
    named = [(*found, table) for table in tables if (found := _named_row(table.head, names))]
    if named:
        _, row, table = max(named, key=lambda candidate: candidate[0] > 0)
        header = Header(table, row.line, row.cells)
        if table.separator == " ":
            header = _aligned(header)
    else:
        header = _guess(tables[0])
    if _lacks_index_name(header, names):
        notes.append("the first column counts the rows and has no name")
        header = header._replace(names=["", *header.names])
    if header.table.sheet and len(tables) > 1:
        notes.append(f"read sheet {header.table.sheet!r}, and no other")
    return header


def _tables(path: Path, wanted: Sequence[str], encoding: str | None) -> list[Table]:
    if (size := path.stat().st_size) > MAX_LOG_BYTES:
        raise ValueError(f"it has {size:,} bytes; the limit for a log is {MAX_LOG_BYTES:,}")
    with path.open("rb") as file:
        opening = file.read(128)
    if opening.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return sheet_tables(path)
    if b"MAT-file" in opening[:20] or (path.suffix.lower() == ".mat" and b"\0" in opening):
        return mat_tables(path, wanted)
    unpack = _unzipped if opening.startswith(b"\x1f\x8b") else Path.read_bytes
    return text_tables(decode(unpack(path), encoding))


def _unzipped(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            content = file.read(MAX_LOG_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is a gzip file that is cut off or damaged ({error})") from error
    if len(content) > MAX_LOG_BYTES:
        raise ValueError(f"it unpacks to more than the limit for a log, {MAX_LOG_BYTES:,} bytes")
    return content


def _lacks_index_name(header: Header, wanted: Sequence[str]) -> bool:
    """R and pandas may write the rows' numbers with no cell above them.

    It may be the last column that lacks a name, so the first name must fit the second column:
    a signal's, which does not count rows, or the time's above rising values.
    """
    rows = [row for row in header.below()[:50] if row.values()]
    if len(rows) < 3 or max(len(row.cells) for row in rows) != len(header.names) + 1:
        return False
    start = int(rows[0].cells[0] == "1")
    if any(row.cells[0] != str(k) for k, row in enumerate(rows, start)):
        return False
    if not TIME_WORDS & set(words(header.names[0])):
        return any(_matches(header.names, name) == [0] for name in wanted)
    return rise([row.cell(1) for row in rows])


def _share_of_values(rows: list[Row]) -> float:
    cells = sum(not is_missing(c) for row in rows[-50:] if not row.comment for c in row.cells)
    return sum(row.values() for row in rows[-50:]) / (cells + 1)


def _named_row(rows: list[Row], names: Sequence[str]) -> tuple[int, Row] | None:
    """Titles and notes may use the names too: take the row with the most values beneath it."""
    scored = []
    for index, row in enumerate(rows if names else ()):
        if _plain(names[0]) not in _plain("".join(row.cells)):  # Quick, for rows of numbers.
            continue
        if all(_matches(row.cells, name) for name in names) and row.values() < len(row.cells):
            below = [other for other in rows[index + 1 : index + 6] if not other.comment]
            score = sum(other.values() for other in below if len(other.cells) <= len(row.cells))
            scored.append((score, row))
    if not scored:
        return None
    score, best = max(scored, key=lambda pair: pair[0])
    return score, next(row for _, row in scored if row.cells == best.cells)


def _aligned(header: Header) -> Header:
    """Where spaces separate, a name of two words would put the next ones over wrong columns."""
    rows = [row for row in header.below()[:50] if 2 * row.values() > len(row.cells)]
    width = max((len(row.cells) for row in rows), default=0)
    if not 0 < width < len(header.names):
        return header
    if header.names[-width - 1].endswith(":"):  # As in "# Columns: t u y".
        return header._replace(names=header.names[-width:])
    raise ValueError(
        f"line {header.line} has {len(header.names)} words over {width} columns; put names that "
        "have spaces in quotes, or give --inputs, --outputs and --time as numbers"
    )


def _guess(table: Table) -> Header:
    """Take the first row as wide as the table, of the rows of names just above its numbers."""
    rows = table.head
    shapes = [(len(row.cells), row.values()) for row in rows]
    common = Counter(shape for shape in shapes if shape[1]).most_common(1)
    if not common:
        raise ValueError(f"it has no rows of numbers in its first {HEAD_LINES:,} lines")
    width, start = common[0][0][0], shapes.index(common[0][0])
    typical = rows[start]
    while start and _is_data(rows[start - 1], typical):
        start -= 1
    for row in rows[max(start - 2, 0) : start]:
        if len(row.cells) >= width and _is_names(row, typical):
            return Header(table, row.line, row.cells)
    return Header(table, rows[start].line - 1, [f"column {k + 1}" for k in range(width)])


def _is_data(row: Row, typical: Row) -> bool:
    """Such a row may have an empty cell, or an instrument's settings beside its numbers."""
    held = [is_value(row.cell(k)) for k, cell in enumerate(typical.cells) if is_value(cell)]
    mostly = 2 * row.values() > len(row.cells) or (all(held) and not row.comment)
    return mostly and not _is_names(row, typical)


def _is_names(row: Row, typical: Row) -> bool:
    """Channels may go by their numbers, as in "x-axis,1,2"."""
    if not row.values():
        return all(cell or not is_value(typical.cell(k)) for k, cell in enumerate(row.cells) if k)
    numbers = [cell for cell in row.cells if is_value(cell)]
    channels = all(re.fullmatch(r"\d\d?", cell) for cell in numbers) and numbers == sorted(
        set(numbers), key=int
    )
    return channels and is_text(row.cells[0]) and is_value(typical.cells[0])


def _matches(names: Sequence[str], wanted: str) -> list[int]:
    """Match exactly; failing that, ignore case and spacing; failing that, a unit too."""
    if exact := [k for k, name in enumerate(names) if name == wanted]:
        return exact
    plain = _plain(wanted)
    labels = [(k, name) for k, name in enumerate(names) if plain and not is_value(name)]
    return [k for k, name in labels if _plain(name) == plain] or [
        k for k, name in labels if _plain(_UNIT.sub("", _normal(name))) == plain
    ]


def _plain(name: str) -> str:
    return re.sub(r"^[#%]+|[\s_'\"′-]+", "", _normal(name).casefold())


def _normal(name: str) -> str:
    return unicodedata.normalize("NFKC", name)
