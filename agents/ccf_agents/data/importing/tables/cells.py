"""Read numbers as people, spreadsheets and instruments write them.

The patterns serve both Python's `re`, for a cell, and polars, for a column.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import polars as pl

from ccf_agents.data.arrays import Floats

LIKE_NUMBER = r"(?:[-+−–(] *)?[.,]?\d"
SWITCHES = dict.fromkeys(("true", "on", "yes", "high"), "1")
SWITCHES |= dict.fromkeys(("false", "off", "no", "low"), "0")
_MISSING = (
    r"(?i:|-+|—|\?|[+*#]{2,}|n/?a|<na>|nat|null|none|#n/a|#[a-z/0]+[!?]|burnout"
    r"|[+-]?(nan(\(\w*\))?|inf|infinity|∞|1\.#[a-z]+0*|ovf|ol|ovld|over ?(flow|load|range)?))"
)
_OVERFLOW = 9.9e37, 1e38  # SCPI instruments write 9.9E37 for infinity and 9.91E37 for NaN.
_LONGEST_TIME = 60
_BLOCK = 2**16
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_FORMS = {
    mark: rf"^[+-]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}"
    rf"|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+(?:[{mark}]\d*{_EXPONENT})?)$"
    for mark, other in (".,", ",.")
}
_TYPOGRAPHY = (  # The minus sign, + 1.5, (1.5) and 1.5-, 1 234 or 1'234, and Fortran's 1.5D+02.
    ("[−–]", "-"),
    ("^([+-]) +", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^(.+)-$", r"-\1"),
    (r"\b[ '’](\d{3})\b", r"\1"),
    (r"(\d)D([+-]\d)", r"\1E\2"),
)
_UNIT = r"\s*[^\d\s.,+\-eE:][^\d\s]*$"
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d.*)?|(.*\d.*[\sT/_])?\d+:\d\d?([:.,]\d+)*\s*[A-Za-z.]{,4}"
)
_VALUE = re.compile(rf"[+-]?(\d+([.,]\d{{3}})*([.,]\d*)?|[.,]\d+){_EXPONENT}( [^\W\d]{{1,7}})?")


class CellError(ValueError):
    """A cell that cannot be read; `index` is its place in its column."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def refuse(wrong: pl.Series, reason: str) -> None:
    """Raise a `CellError` at the first cell that is `wrong`."""
    if wrong.any():
        raise CellError(wrong.arg_true()[0], reason)


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    return re.fullmatch(_MISSING, cell) is not None


def are_missing(cells: pl.Series) -> pl.Series:
    """`is_missing`, for a column."""
    return cells.str.contains(f"^{_MISSING}$")


def is_clock(cell: str) -> bool:
    """Whether a cell is a time of day, a date, or both."""
    return len(cell) <= _LONGEST_TIME and _TIME.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    """Whether a cell is a time, or a number under either decimal mark."""
    if _VALUE.fullmatch(cell) or is_clock(cell):
        return True
    if not re.match(LIKE_NUMBER, text := unicodedata.normalize("NFKC", cell)):
        return False
    for pattern, replacement in _TYPOGRAPHY:
        text = re.sub(pattern, replacement, text)
    return _VALUE.fullmatch(text) is not None


def is_text(cell: str) -> bool:
    """Whether a cell holds words: no value, and no mark for a missing one."""
    return not (is_missing(cell) or is_value(cell))


def holds_clock(cells: Iterable[str]) -> bool:
    """Whether a time column holds times of day or dates, rather than numbers."""
    return any(map(is_clock, islice(filter(None, cells), 20)))


def rise(cells: Sequence[str]) -> bool:
    """Whether most cells are values, and those rise as times do."""
    values = pl.Series(filter(is_value, cells), dtype=pl.String)
    if 2 * len(values) <= len(cells) or values.is_duplicated().any():
        return False
    numbers = values.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return holds_clock(values) or (not numbers.has_nulls() and numbers.is_sorted())


def decimal_mark(columns: Sequence[pl.Series], separator: str) -> str | None:
    """Return the decimal mark that the columns agree on, if they show one."""
    if not _any_holds(columns, ","):
        return "."
    marks: set[str] = set()
    for start in range(0, len(columns[0]), _BLOCK):
        blocks = (_tidy(cells.slice(start, _BLOCK))[0] for cells in columns)
        if marks := {mark for texts in blocks for mark in _marks_shown(_fits(texts))}:
            break
    if not marks and separator == ";":  # Semicolons are used because the comma is taken.
        return None if _any_holds(columns, ".") else ","
    return marks.pop() if len(marks) == 1 else None


def read_numbers(cells: pl.Series, mark: str | None, insist: bool) -> tuple[Floats, pl.Series]:
    """Return a column's values, NaN where they are missing, and the units written beside them.

    There is a unit for each cell, one for all, or none.
    `mark` settles cells like 1,234 when the column itself does not, or if we are to `insist`.
    """
    found = re.search(r"\d( ?[^\W\deE][^\d\s]*)$", cells[0])
    unit, values = found[1] if found else "", np.empty(len(cells))
    units = pl.Series([unit.strip()] if unit else [], dtype=pl.String).str.normalize("NFKC")
    for start in range(0, len(cells), _BLOCK):  # polars is slow to give memory back.
        block = cells.slice(start, _BLOCK)
        bare = block.str.strip_suffix(unit).set(~block.str.ends_with(unit), None) if unit else block
        swapped = bare.str.replace_many([",", "."], [".", ","]) if mark == "," else bare
        plain = swapped.cast(pl.Float64, strict=False)
        if mark is None or not are_missing(block.filter(plain.is_null())).all():
            texts, units = _tidy(cells)
            values[:] = _read_either(texts, mark, insist).to_numpy()
            break
        values[start : start + _BLOCK] = plain.to_numpy()
    size = np.abs(values)
    values[np.isinf(size) | ((size >= _OVERFLOW[0]) & (size <= _OVERFLOW[1]))] = np.nan
    return values, units


def _read_either(texts: pl.Series, mark: str | None, insist: bool) -> pl.Series:
    fits = _fits(texts)
    neither = ~(fits["."] | fits[","])
    marked = texts.str.contains("[.,]")
    if neither.any():
        index = neither.arg_true()[0]
        if re.fullmatch(rf"[+-]?[\d.,]+{_EXPONENT}", texts[index]):
            raise CellError(index, "is not a number: its points and commas are out of place")
        raise CellError(index, "is not a number; correct it, or empty the cell to split there")
    if not insist and len(shown := _marks_shown(fits)) == 1:
        mark = shown.pop()
    if mark is None:
        advice = "could be read two ways; pass --decimal point or --decimal comma"
        refuse(fits["."] & fits[","] & marked, advice)
    comma = fits[","] if mark == "," else ~fits["."]
    as_point = texts.str.replace_all(",", "", literal=True)
    as_comma = texts.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return as_comma.zip_with(comma.fill_null(False), as_point).cast(pl.Float64, strict=False)


def _tidy(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return bare numbers, null where missing; and their units, unless all are bare already."""
    texts = cells.set(are_missing(cells), None)
    if not texts.str.contains(r"[^0-9.,eE+-]|-$").any():
        return texts, pl.Series(dtype=pl.String)
    texts = texts.str.normalize("NFKC")
    for pattern, replacement in _TYPOGRAPHY:
        texts = texts.str.replace_all(pattern, re.sub(r"\\(\d)", r"${\1}", replacement))
    bare = texts.str.replace(_UNIT, "")
    return bare, texts.str.slice(bare.str.len_chars()).str.strip_chars_start()


def _fits(texts: pl.Series) -> dict[str, pl.Series]:
    return {mark: texts.str.contains(form) for mark, form in _FORMS.items()}


def _marks_shown(fits: dict[str, pl.Series]) -> set[str]:
    """Return the decimal marks of the numbers that can be read in one way only."""
    return {mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any()}


def _any_holds(columns: Sequence[pl.Series], character: str) -> bool:
    return any(cells.str.contains(character, literal=True).any() for cells in columns)
