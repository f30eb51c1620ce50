"""Read numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from ccf_agents.data.arrays import Floats

_MISSING = re.compile(
    r"|-+|—|\?|[+-]?(nan|inf|infinity|∞)|n/?a|<na>|nat|null|none|#n/a|#[a-z/0]+[!?]", re.IGNORECASE
)
_NUMERIC = re.compile(r"[+-]?(\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_WELL_FORMED = re.compile(r"[+-]?(\d+([.,]\d{3})*([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_OTHER = {".": ",", ",": "."}


class CellError(ValueError):
    """A cell that cannot be read; `index` is its place in its column."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def is_missing(cell: str) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    return _MISSING.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return _WELL_FORMED.fullmatch(_tidy(cell)) is not None


def decimal_mark(columns: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """Return the decimal mark that the columns agree on, if they show one."""
    if not any("," in cell for column in columns for cell in column):
        return "."
    marks = set().union(*map(_marks_shown, columns))
    if not marks and delimiter == ";":  # Semicolons are used because the comma is taken.
        return "," if not any("." in cell for column in columns for cell in column) else None
    return marks.pop() if len(marks) == 1 else None


def read_numbers(cells: Sequence[str], mark: str | None, insist: bool = False) -> Floats:
    """Return a column's values, with NaN where they are missing.

    `mark` settles cells like 1,234 when the column itself does not, or if we are to `insist`.
    """
    if mark == ".":
        with suppress(ValueError):
            return _finite_or_nan([float(cell) for cell in cells])
    if not insist and len(shown := _marks_shown(cells)) == 1:
        mark = shown.pop()
    return _finite_or_nan([_read(index, cell, mark) for index, cell in enumerate(cells)])


def _read(index: int, cell: str, mark: str | None) -> float:
    if is_missing(cell):
        return np.nan
    text = _tidy(cell)
    if not _NUMERIC.fullmatch(text):
        raise CellError(index, "is not a number; correct it, or empty the cell to split there")
    mark = _mark_shown(text) or mark
    if mark is None and ("," in text or "." in text):
        raise CellError(index, "could be read two ways; pass --decimal point or --decimal comma")
    mark = mark or "."
    whole, _, fraction = text.partition(mark)
    grouping = _OTHER[mark]
    if not (set(".,") & set(fraction)) and (
        grouping not in whole or _GROUPED[grouping].fullmatch(whole)
    ):
        return float(text.replace(grouping, "").replace(mark, "."))
    raise CellError(index, "is not a number: its points and commas are out of place")


def _marks_shown(cells: Iterable[str]) -> set[str]:
    texts = (_tidy(cell) for cell in cells)
    return {mark for text in texts if _NUMERIC.fullmatch(text) and (mark := _mark_shown(text))}


def _mark_shown(text: str) -> str | None:
    """Return the decimal mark if this number can be read in one way only."""
    marks = [character for character in text if character in ".,"]
    if not marks:
        return None
    if _GROUPED[marks[0]].fullmatch(text):
        return _OTHER[marks[0]] if len(marks) > 1 else None
    return marks[-1]


def _tidy(cell: str) -> str:
    """Undo typography: wide digits, the minus sign, (1.5) and 1.5-, and 1 234 or 1'234."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("–", "-")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    if re.match(r"[+-]?\d{1,3}([ '’]\d{3})+([.,]|$)", text):
        text = re.sub("[ '’]", "", text)
    return text


def _finite_or_nan(values: list[float]) -> Floats:
    array = np.array(values, dtype=np.float64)
    return np.where(np.isfinite(array), array, np.nan)
