"""Read the columns of a CSV log."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ccf_agents.data.arrays import Floats
from ccf_agents.data.importing import clock
from ccf_agents.data.importing.body import Body, read_body
from ccf_agents.data.importing.cells import CellError, decimal_mark, read_numbers
from ccf_agents.data.importing.header import Header, find_header
from ccf_agents.data.importing.rows import Row, read_text
from ccf_agents.data.importing.settings import ImportSettings
from ccf_agents.data.wording import counted


@dataclass(frozen=True)
class Log:
    """A log's rows, with NaN for empty cells."""

    lines: NDArray[np.int64]
    times: Floats | None
    inputs: Floats
    outputs: Floats
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]


def read_log(path: Path, settings: ImportSettings, filmed: bool, notes: list[str]) -> Log:
    """Read the inputs, the times if there are any, and unless it was `filmed` the outputs."""
    text = read_text(path)
    header = find_header(text, [*settings.inputs, *settings.outputs])
    signals = _signal_columns(header, settings, filmed)
    timed = _time_column(header, settings.time, signals)
    columns = signals if timed is None else [*signals, timed]
    body = read_body(text, header, columns, timed is not None, filmed, notes)
    values = _read_values(body, header, columns, timed, settings)
    inputs, count = len(settings.inputs), len(signals)
    times = "no time column" if timed is None else f"times from column {header.names[timed]!r}"
    notes.append(f"{counted(len(body.lines), 'row')}, {times}")
    return Log(
        lines=np.array(body.lines),
        times=None if timed is None else values[:, -1],
        inputs=values[:, :inputs],
        outputs=values[:, inputs:count],
        input_names=_names(header, signals[:inputs], settings.inputs),
        output_names=_names(header, signals[inputs:], settings.outputs),
    )


def _signal_columns(header: Header, settings: ImportSettings, filmed: bool) -> list[int]:
    if not settings.inputs:
        raise ValueError(f"say which columns drive the system with --inputs; {header.listing()}")
    if not (filmed or settings.outputs):
        raise ValueError(f"give a video, or name the measured --outputs; {header.listing()}")
    if filmed and settings.outputs:
        raise ValueError("the pictures are what is observed; leave out --outputs or the video")
    columns = [header.column(name) for name in (*settings.inputs, *settings.outputs)]
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise ValueError(f"column {header.names[repeated[0]]!r} is asked for twice")
    return columns


def _time_column(header: Header, wanted: str, taken: list[int]) -> int | None:
    if wanted.lower() == "none":
        return None
    if wanted != "auto":
        return header.column(wanted)
    found = [k for k, name in enumerate(header.names) if clock.is_time_name(name)]
    found = [column for column in found if column not in taken]
    if len(found) > 1:
        names = " and ".join(repr(header.names[column]) for column in found)
        raise ValueError(f"{names} may each be the time column; choose one with --time")
    return found[0] if found else None


def _names(header: Header, columns: list[int], wanted: tuple[str, ...]) -> tuple[str, ...]:
    """Keep the names as asked for, so that logs which spell them differently can be joined."""
    pairs = zip(columns, wanted, strict=True)
    return tuple(header.names[column] if name.isdecimal() else name for column, name in pairs)


def _read_values(
    body: Body, header: Header, columns: list[int], timed: int | None, settings: ImportSettings
) -> Floats:
    cells = list(zip(*body.cells, strict=True))
    given = {"point": ".", "comma": ",", None: None}[settings.decimal]
    mark = given or decimal_mark(cells, header.delimiter)
    values = np.empty((len(body.lines), len(columns)))
    for k, (column, texts) in enumerate(zip(columns, cells, strict=True)):
        name, is_time = header.names[column], timed is not None and k == len(columns) - 1
        try:
            if is_time and any(map(clock.is_clock, texts[:20])):
                values[:, k] = clock.read_clock(texts, settings.time_unit)
            else:
                values[:, k] = read_numbers(texts, mark, insist=given is not None)
                if is_time:
                    unit = settings.time_unit or _stated_unit(header, body.units, column)
                    values[:, k] = _seconds(values[:, k], unit)
        except CellError as error:
            place = f"line {body.lines[error.index]}, column {name!r}"
            raise ValueError(f"{place}: {texts[error.index][:40]!r} {error}") from None
        if np.isnan(values[:, k]).all():
            raise ValueError(f"column {name!r} has no values")
    return values


def _seconds(values: Floats, unit: str | None) -> Floats:
    if unit is None:
        clock.check_not_serial(values)
    return clock.to_seconds(values, unit)


def _stated_unit(header: Header, units: list[Row], column: int) -> str | None:
    labels = [header.names[column], *(row.cells[column] for row in units if row.cells[column:])]
    return clock.stated_unit(" ".join(labels))
