"""Read times of day and dates as seconds."""

import re

import numpy as np
import polars as pl

from ccf_agents.data.arrays import Floats
from ccf_agents.data.importing.tables.cells import are_missing, refuse

_CLOCK = (
    r"(?i)^(?P<date>\S.*?[\sT/_])?(?P<a>\d{1,3}):(?P<b>\d{1,2})(?::(?P<c>\d{1,2}))?"
    r"(?:[.,](?P<fraction>\d+)|:(?P<millis>\d{3}))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?$"
)
_NOT_A_TIME = "is not a time like the others; correct it, or empty the cell"


def read_clock(cells: pl.Series, unit: str | None) -> Floats:
    """Return clock times as seconds, running on past midnight.

    Only differences matter, so dates other than ISO ones are not read, and their order of day
    and month cannot mislead: a new date is the next day.
    """
    cells = cells.set(are_missing(cells), None)
    if re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:.,+\- ]*(Z|UTC)?)?", cells.drop_nulls()[0]):
        iso = cells.str.strip_suffix(" UTC").str.replace(",", ".", literal=True)
        moments = iso.str.to_datetime(strict=False, time_zone="UTC", time_unit="us")
        if moments.count():
            refuse(moments.is_null() & cells.is_not_null(), _NOT_A_TIME)
            return np.asarray(moments.dt.epoch("us").to_numpy() / 1e6)
    parts = cells.str.extract_groups(_CLOCK).struct.unnest()
    refuse(parts["a"].is_null() & cells.is_not_null(), _NOT_A_TIME)
    a, b, c = (parts[name].cast(pl.Float64, strict=False) for name in "abc")
    digits = parts["fraction"].fill_null(parts["millis"])
    fraction = ("0." + digits.fill_null("0")).cast(pl.Float64, strict=False)
    short = a.is_not_null() & c.is_null() & parts["date"].is_null() & parts["half"].is_null()
    minutes = short & (parts["fraction"].is_not_null() | (unit == "s"))
    if unit != "min":
        advice = "could be minutes:seconds or hours:minutes; pass --time-unit s or min"
        refuse(short & ~minutes, advice)
    hours = (a % 12 + 12 * (parts["half"].str.to_lowercase() == "p").cast(pl.Int8)).fill_null(a)
    of_day = 3600 * hours + 60 * b + c.fill_null(0)
    seconds: Floats = ((60 * a + b).zip_with(minutes, of_day) + fraction).to_numpy(writable=True)
    known = a.is_not_null()
    cycle, date = np.where(minutes.filter(known), 3600.0, 86400.0), parts["date"].filter(known)
    new_day = (date != date.shift()).fill_null(False).to_numpy()
    times = seconds[known.to_numpy()]
    wraps = new_day | (np.diff(times, prepend=times[0]) < -cycle / 2)
    seconds[known.to_numpy()] = times + np.cumsum(wraps * cycle)
    return seconds
