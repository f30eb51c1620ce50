"""Find what times a log's rows: a column, a step in its preamble, or a terminal's stamps."""

import re
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from ccf_agents.data.arrays import Floats
from ccf_agents.data.importing.settings import SECONDS, ImportSettings
from ccf_agents.data.importing.tables.body import Body
from ccf_agents.data.importing.tables.cells import is_clock, is_value, refuse
from ccf_agents.data.importing.tables.clock import read_clock
from ccf_agents.data.importing.units import UNIT_OF, assumed_unit, stated_unit, words

_TIME_WORDS = {"t", "time", "times", "timestamp", "stamp", "datetime", "clock", "elapsed", "tout"}
_TIME_WORDS |= {"zeit", "temps", "tiempo", "tempo", "tijd"}
_UNIT_NAMES = {"ms", "millis", "micros", "sec", "secs", "seconds", "milliseconds", "microseconds"}
_QUALIFIERS = {"date", "unix", "utc", "epoch", "in", "rel", "relative", "sample", "hh", "mm", "ss"}
_AXIS_WORDS = {"x", "axis", "xaxis", "source", "in", "second"}
_HERTZ = {"hz": 1.0, "s/s": 1.0, "sa/s": 1.0, "sps": 1.0, "samples/s": 1.0}
_HERTZ |= {p + unit: k for unit in _HERTZ for p, k in (("k", 1e3), ("m", 1e6), ("g", 1e9))}
_STEP_LABELS = (
    r"sampl\w*?[\s_]*(?:interval|period|time)|(?:time|x)[\s_]*(?:step|increment|interval)"
    r"|increment|interval|delta[\s_]*[xt]|dt|ts|tinc|tinterval|hresolution|xincr?"
)
_RATE_LABELS = r"(?:sampl\w*?|scan)[\s_]*(?:rate|frequency)|fs"
_SETTING = (
    r"(?:^|\t|[,;] *)(?:{})\s*(?:[(\[](?P<before>[^)\]]*)[)\]])?[\s:=]+(?:CH\d:)?"
    r"(?![1-9]\d{{0,2}},\d{{3}}\b)(?P<number>\+?\d+(?:[.,]\d*)?(?:e[+-]?\d+)?)"
    r"(?: *(?P<after>[^\s\d,;:.][^\s,;]*)|\t(?P<next>[^\W\d]\S*)| *(?:$|[\t,;]))"
)


class Step(NamedTuple):
    """The time between rows as a preamble gives it."""

    line: int
    size: float
    unit: str | None


def time_column(body: Body, wanted: str) -> int | None:
    """Return the column that is asked for, or whose name or unit says that it is the time."""
    header = body.header
    if wanted != "auto":
        return None if wanted.lower() == "none" else header.column(wanted)
    found: dict[tuple[str, ...], int] = {}  # Some instruments repeat the time for each channel.
    for column in range(len(header.names)):
        if column not in body.signals and _rank(body, column):
            found.setdefault(tuple(row.cell(column) for row in body.head[:50]), column)
    filled = {k: 2 * sum(map(is_value, cells)) > len(cells) for cells, k in found.items()}
    columns = [k for k in filled if filled[k] or _rank(body, k) > 1]
    best = max((_rank(body, column) for column in columns), default=0)
    columns = [column for column in columns if _rank(body, column) == best]
    if len(columns) > 1:
        names = " and ".join(repr(header.names[column]) for column in columns)
        raise ValueError(f"{names} may each be the time column; choose one with --time")
    return columns[0] if columns else None


def holds_clock(cells: pl.Series) -> bool:
    """Whether a time column holds times of day or dates, rather than numbers."""
    return any(map(is_clock, islice(filter(None, cells), 20)))


def to_seconds(
    body: Body, column: int, times: Floats, units: pl.Series, given: str | None, notes: list[str]
) -> Floats:
    """Scale a column of numbers by the `units` in its cells, the one `given`, or the header's."""
    if (units != "").any():
        scales = {
            text: SECONDS.get(stated_unit(text) or "") for text in units.drop_nulls().unique()
        }
        scale = units.replace_strict(scales, default=None, return_dtype=pl.Float64)
        refuse(scale.is_null() & units.is_not_null(), "has no unit of time like the others")
        return np.asarray(times * scale.to_numpy())
    unit = given or _unit(body, column)
    counts = unit is None and (np.diff(times) == 1).mean() > 0.5
    if counts and (step := _stated_step(body)):
        return times * _step_seconds(step, None, notes)
    name = f"column {body.header.names[column]!r}"
    return times * SECONDS[unit or assumed_unit(name, times, notes)]


def implied_times(
    body: Body, lines: pl.Series, settings: ImportSettings, notes: list[str]
) -> Floats | None:
    """Return the times of rows that have none of their own, unless the user has given a step."""
    if settings.dt is not None or settings.time != "auto":
        return None
    if step := _stated_step(body):
        return _step_seconds(step, settings.time_unit, notes) * np.arange(len(lines), dtype=float)
    if (stamps := body.header.table.stamps) is None:
        return None
    arrivals = read_clock(stamps.gather(lines - 1), "s")
    known = np.flatnonzero(~np.isnan(arrivals))
    step_size, start = np.polyfit(known, arrivals[known], 1)
    even = start + step_size * np.arange(len(lines))
    # A terminal stamps lines as they reach it, often several at once.
    if not 0 < np.nanmax(np.abs(even - arrivals)) + step_size < 0.25 + 2 * step_size:
        notes.append("times from the terminal's stamps; --dt sets them aside")
        return arrivals
    notes.append(f"the terminal's stamps put the rows {step_size:.4g} s apart; --dt is more exact")
    return np.asarray(even)


def _rank(body: Body, column: int) -> int:
    """Say how clearly a column is the time: 3 for "Time (s)", 1 for an x-axis in seconds."""
    name = body.header.names[column].partition(" - ")[0]  # LabVIEW: "Time - Plot 0"
    parts = set(words(name))
    if parts <= {*_TIME_WORDS, *_QUALIFIERS, *UNIT_OF} and parts & (_TIME_WORDS | _UNIT_NAMES):
        return 2 if "sample" in parts else 3
    axis = parts <= {*_AXIS_WORDS, *UNIT_OF} and (not parts or bool(parts & _AXIS_WORDS))
    timed = axis and column < min(body.signals) and _unit(body, column) is not None
    return int(timed or name.startswith("X_Value"))


def _unit(body: Body, column: int) -> str | None:
    """A row of units says "(ms)" or "time in ms"; a message, "Waiting 5 min"."""
    below = [row.cell(column) for row in body.units]
    known = {*UNIT_OF, *_TIME_WORDS, *_QUALIFIERS, "unit", "units"}
    labels = [body.header.names[column], *(cell for cell in below if set(words(cell)) <= known)]
    return stated_unit(" ".join(labels))


def _stated_step(body: Body) -> Step | None:
    """Look above the data, and beside its first rows, for a step or else a rate."""
    header = body.header
    last = body.head[:30][-1].line
    texts = [(row.line, "\t".join(row.cells)) for row in header.table.head if row.line <= last]
    for row in body.units[:1]:  # Rigol writes it under its label.
        texts += [(row.line, f"{name}\t{row.cell(k)}") for k, name in enumerate(header.names)]
    # An oscilloscope's rate may be that of its converter, not of the rows that it saved.
    for labels, known in ((_STEP_LABELS, UNIT_OF), (_RATE_LABELS, _HERTZ)):
        for line, text in texts:
            if not (found := re.search(_SETTING.format(labels), text, re.IGNORECASE)):
                continue
            size, beside = float(found["number"].replace(",", ".")), found["next"] or ""
            unit = (found["after"] or found["before"] or "").casefold()
            unit = unit or beside.casefold() * (beside.casefold() in known)
            if 0 < size < np.inf and unit in ("", *known):
                if known is _HERTZ:
                    return Step(line, 1 / (size * _HERTZ.get(unit, 1)), "s")
                return Step(line, size, UNIT_OF.get(unit))
    return None


def _step_seconds(step: Step, given: str | None, notes: list[str]) -> float:
    name = f"the step in line {step.line}"
    seconds = (
        step.size * SECONDS[step.unit or given or assumed_unit(name, np.array([0, step.size]), [])]
    )
    notes.append(f"line {step.line} puts the rows {seconds:.6g} s apart")
    return seconds
