"""A text file as tables: one for each separator that it may have."""

import io
import re
from functools import partial
from pathlib import Path

import charset_normalizer
import polars as pl

from ccf_agents.data.importing.tables.captures import labelled_values, split_stamps
from ccf_agents.data.importing.tables.cells import is_value
from ccf_agents.data.importing.tables.table import BLANK, HEAD_LINES, STRAY_QUOTE, Table

_SEPARATORS = ",;\t| "
# Rows of numbers are too little evidence to tell one code page from another.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")
_CHANGES = (  # Each with a character that it needs, which is quicker to look for.
    ("\r", r"\r\r?\n|\r", "\n"),
    ("\0", "\0", ""),
    ("\ufeff", "\ufeff", ""),
    ("\x1b", r"\x1b\[[\d;]*[A-Za-z]", ""),  # A terminal's colours.
)


def text_tables(path: Path) -> list[Table]:
    """Return the tables that the file may be."""
    text, stamps = split_stamps(_read_text(path))
    open_line = 0 if text.endswith("\n") else text.count("\n") + 1
    head = re.match(rf"(?:.*\n?){{,{HEAD_LINES}}}", text)[0]  # type: ignore[index]
    if read := labelled_values(head, text):
        return [Table(read, open_line=open_line, stamps=stamps)]
    return [
        Table(partial(_split, head, text, separator), "", separator, open_line, stamps)
        for separator in _SEPARATORS
        if separator in head or separator == ","
    ]


def _read_text(path: Path) -> str:
    decoded = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=9).best()
    text = str(decoded).rstrip("\0\x1a")  # A logger that lost power pads its file.
    if decoded is None or len(_BINARY.findall(start := text[:4096])) > 2 + 0.02 * len(start):
        raise ValueError("it is not a text file, a spreadsheet, a MAT file or a readable video")
    for sign, pattern, replacement in _CHANGES:
        text = re.sub(pattern, replacement, text) if sign in text else text
    if not text or text.isspace():
        raise ValueError("it is empty")
    return text


def _split(head: str, whole: str, separator: str, width: int | None) -> pl.DataFrame:
    """A space as `separator` means any run of white space."""
    text = head if width is None else whole
    if separator == " ":
        spaced = pl.Series([text]).str.replace_all(r"[ \t]{2,}|\t", " ")
        text = spaced.str.replace_all(r"(?m)^ ?(#+|%|//) |^ ", "$1").item()
    quoted = text.find("\n", text.rfind('"')) + 1 or len(text) if '"' in text else 0
    if quoted:
        text = _even_quotes(text[:quoted], separator) + text[quoted:]
    width = width or 1 + max(line.count(separator) for line in text.split("\n"))
    names = separator.join(map(str, range(width)))
    blank = r"\n *(?=\n)" if separator == "\t" else r"\n[ \t]*(?=\n)"
    content = io.BytesIO(re.sub(blank, f"\n{BLANK}", f"{names}\n{text}").encode())
    cells = pl.read_csv(
        content, separator=separator, infer_schema=False, truncate_ragged_lines=True
    )
    line = pl.int_range(1, pl.len() + 1, dtype=pl.UInt32)
    if quoted:
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += breaks.cum_sum() - breaks
    return cells.select(pl.all().fill_null("").str.strip_chars(), line=line)


def _even_quotes(text: str, separator: str) -> str:
    """Keep the quotes that enclose a cell. Any other, as in 5" disk, becomes a mark of inches."""

    def tidy(found: re.Match[str]) -> str:
        if found["run"]:
            return found["run"]
        if found["cell"] is None:
            return STRAY_QUOTE
        # A note may span lines, but not rows of data.
        rows = [line.split(separator) for line in found["cell"].split("\n")[1:]]
        if found["end"] and not any(map(_is_data, rows)):
            return f'"{found["cell"]}"'
        return found[0].replace('"', STRAY_QUOTE)

    edge = re.escape(separator) + r"\n"
    run = rf'(?P<run>(?:"[^"\n]*"[{edge}])++)'
    cell = rf'"(?P<cell>(?:[^"]++|"")*+)(?P<end>" *?(?![^{edge}]))?'
    return re.sub(rf'(?<![^{edge}]) *(?:{run}|{cell})|"', tidy, text)


def _is_data(cells: list[str]) -> bool:
    return len(cells) > 1 and 2 * sum(is_value(cell.strip()) for cell in cells) >= len(cells)
