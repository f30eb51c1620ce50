"""Split a text file into rows of cells, whatever its encoding and line ends."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ccf_agents.data.importing.cells import is_missing, is_number
from ccf_agents.data.importing.clock import is_clock
from ccf_agents.limits import MAX_LOG_BYTES

DELIMITERS = (",", ";", "\t", "|", " ")

_COMMENT = re.compile(r"(#+|%|//|```)\s*")
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class Row(NamedTuple):
    """A line's cells, stripped, without the empty ones at its end or its comment mark."""

    line: int
    cells: list[str]
    comment: bool

    def values(self) -> int:
        """Count the cells that hold a number or a time."""
        return 0 if self.comment else sum(is_number(c) or is_clock(c) for c in self.cells)


def read_text(path: Path) -> str:
    """Return a log's text: UTF-8, UTF-16 or UTF-32, else Windows' Western encoding."""
    if (size := path.stat().st_size) > MAX_LOG_BYTES:
        raise ValueError(f"it has {size:,} bytes; the limit for a log is {MAX_LOG_BYTES:,}")
    data = path.read_bytes()
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("it is a spreadsheet or an archive; save the log as CSV")
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    text = text.rstrip("\0\x1a")  # A logger that lost power pads its file.
    if len(_BINARY.findall(opening := text[:4096])) > 2 + 0.02 * len(opening):
        raise ValueError("it is not a text file; a log must be CSV")
    text = text.replace("\ufeff", "").replace("\0", "")
    if not text.strip():
        raise ValueError("it is empty")
    return re.sub("\r\r?\n|\r", "\n", text)


def split_rows(text: str, delimiter: str) -> Iterator[Row]:
    """Yield every row but blank lines. A space as `delimiter` means any run of white space."""
    lines = io.StringIO(text.replace("\t", " ") if delimiter == " " else text)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            if reader.line_num > line:
                _check_quotes(raw, delimiter, line)
            cells = [cell.strip() for cell in raw]
            if any(cells) or (len(cells) > 1 and delimiter != " "):
                yield _row(line, cells, delimiter)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be read as CSV: {error}") from error


def _row(line: int, cells: list[str], delimiter: str) -> Row:
    mark = None if is_missing(cells[0]) else _COMMENT.match(cells[0])  # #N/A is no comment.
    if mark:
        cells[0] = cells[0][mark.end() :].strip('"')
        if delimiter == " " and not cells[0]:
            del cells[0]
    while cells and not cells[-1]:
        cells.pop()
    return Row(line, cells, mark is not None)


def _check_quotes(cells: list[str], delimiter: str, line: int) -> None:
    """A note may span lines, but a quote left open swallows the rows after it."""
    for swallowed in (part for cell in cells for part in cell.split("\n")[1:]):
        parts = [part.strip() for part in swallowed.split(delimiter)]
        if len(parts) > 1 and 2 * Row(line, parts, comment=False).values() >= len(parts):
            raise ValueError(f"line {line} opens a quote that is not closed")


def _encoding(data: bytes) -> str:
    for bom, encoding in _BOMS.items():
        if data.startswith(bom):
            return encoding
    for offset, encoding in enumerate(("utf-16-be", "utf-16-le")):
        if data[offset:40:2].count(0) >= 15:
            return encoding
    return "utf-8"
