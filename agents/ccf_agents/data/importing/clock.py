"""Read a log's time column as seconds."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from ccf_agents.data.arrays import Floats
from ccf_agents.data.importing.cells import CellError, is_missing
from ccf_agents.data.importing.settings import SECONDS

_CLOCK = re.compile(
    r"(?P<date>\S.*?[\sT])?(?P<a>\d{1,3}):(?P<b>\d{1,2})(:(?P<c>\d{1,2}))?"
    r"([.,](?P<fraction>\d+)|:(?P<millis>\d{3}))?\s*((?P<half>[ap])\.?m\.?)?\s*(Z|UTC|GMT)?",
    re.IGNORECASE,
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d|$)")
_UNITS = {
    "ns": "ns nsec nanos nanosec nanosecond nanoseconds",
    "us": "us μs usec micros microsecond microseconds",
    "ms": "ms msec millis millisec millisecond milliseconds",
    "s": "s sec secs second seconds",
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours",
    "d": "day days",
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in words.split()}
_TIME_WORDS = {"t", "time", "times", "timestamp", "stamp", "datetime", "clock", "elapsed"}
_TIME_WORDS |= {"zeit", "temps", "tiempo", "tempo", "tijd"}
_QUALIFIERS = {"date", "unix", "utc", "epoch", "in", "rel", "relative", "sample", "hh", "mm", "ss"}
_UNIT_NAMES = {"ms", "millis", "micros", "sec", "secs", "seconds", "milliseconds", "microseconds"}
_DAY = 86400.0


def is_time_name(name: str) -> bool:
    """Whether a header such as "Time (s)", "t_ms" or "millis" names a time column."""
    words = set(_words(name))
    known = words <= _TIME_WORDS | _QUALIFIERS | set(_UNIT_OF)
    return known and bool(words & (_TIME_WORDS | _UNIT_NAMES))


def is_clock(cell: str) -> bool:
    """Whether a cell is a time of day, a date, or both."""
    return bool(_ISO_DATE.match(cell) or _CLOCK.fullmatch(cell))


def stated_unit(label: str) -> str | None:
    """Return the unit of time that a header names, if any."""
    return next((_UNIT_OF[word] for word in reversed(_words(label)) if word in _UNIT_OF), None)


def to_seconds(values: Floats, unit: str | None) -> Floats:
    """Scale numeric times. Without a unit, Unix times show theirs by their size."""
    if unit is None:
        size = np.nanmax(np.abs(values), initial=0)
        unit = next((u for u in ("ns", "us", "ms") if 1e9 <= size * SECONDS[u] < 1e10), "s")
    return values * SECONDS[unit]


def check_not_serial(values: Floats) -> None:
    """Refuse what may be a spreadsheet's dates, which count days, or seconds since midnight."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) > 1 and 36526 < values[known[0]] < 73050:  # The years 2000 to 2099.
        step = np.median(np.abs(np.diff(values[known])))
        if step < 9e-4:  # Steps of a minute or less, or else a rate above a kilohertz.
            raise CellError(known[0], "may be a spreadsheet's date; pass --time-unit d or s")


def read_clock(cells: Sequence[str], unit: str | None) -> Floats:
    """Return clock times as seconds, running on past midnight.

    Only differences matter, so dates other than ISO ones are not read, and their order of day
    and month cannot mislead: a new date is the next day.
    """
    seconds = np.full(len(cells), np.nan)
    carried, previous, previous_date = 0.0, np.nan, ""
    for index, cell in enumerate(cells):
        if is_missing(cell):
            continue
        value, cycle, date = _read(index, cell, unit)
        if cycle and (previous - value > cycle / 2 or (previous_date and date != previous_date)):
            carried += cycle
        seconds[index], previous, previous_date = value + carried, value, date
    return seconds


def _read(index: int, cell: str, unit: str | None) -> tuple[float, float, str]:
    """Return the seconds, the period after which they start again (0: never), and the date."""
    if _ISO_DATE.match(cell):
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell.removesuffix(" UTC"))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0.0, ""
    if not (clock := _CLOCK.fullmatch(cell)):
        raise CellError(index, "is not a time like the others; correct it, or empty the cell")
    first, second, date = int(clock["a"]), int(clock["b"]), clock["date"] or ""
    fraction = float(f"0.{clock['fraction'] or clock['millis'] or 0}")
    if clock["c"] is None and not (date or clock["half"]):
        if clock["fraction"] or unit == "s":
            return 60 * first + second + fraction, 3600.0, ""
        if unit != "min":
            raise CellError(
                index, "could be minutes:seconds or hours:minutes; pass --time-unit s or min"
            )
    if clock["half"]:
        first = first % 12 + 12 * (clock["half"].lower() == "p")
    return 3600 * first + 60 * second + int(clock["c"] or 0) + fraction, _DAY, date


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())
