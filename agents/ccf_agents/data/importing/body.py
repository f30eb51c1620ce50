"""Tell a log's rows of data from the comments, units and footers among them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile

from ccf_agents.data.importing.cells import is_missing
from ccf_agents.data.importing.header import Header
from ccf_agents.data.importing.rows import Row, split_rows
from ccf_agents.data.wording import counted

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|min|max):?", re.IGNORECASE)


@dataclass
class Body:
    """The wanted cells of each row of data, and the rows of text just under the header."""

    lines: list[int] = field(default_factory=list)
    cells: list[tuple[str, ...]] = field(default_factory=list)
    units: list[Row] = field(default_factory=list)


def read_body(
    text: str, header: Header, columns: list[int], timed: bool, filmed: bool, notes: list[str]
) -> Body:
    """Return the cells of `columns` in every row of data."""
    body = Body()
    below = dropwhile(lambda row: row.line <= header.line, split_rows(text, header.delimiter))
    # Without times, only a row's place tells its instant: an empty row is a lost sample, and a
    # repeated header is a restart. Beside a video, an extra row would shift all that follow.
    rows = list(_data_rows(below, header, body.units, mark_restarts=not (timed or filmed)))
    _drop_footer(rows, text, notes)
    notes += [f"took line {row.line} for units or a note, not data" for row in body.units[:3]]
    for row in rows:
        _check_width(row, header)
        if row.cells or not timed:
            body.lines.append(row.line)
            body.cells.append(tuple(row.cells[k] if k < len(row.cells) else "" for k in columns))
    if len(body.lines) < 2:
        raise ValueError(f"it has {counted(len(body.lines), 'row')} of data; at least 2 are needed")
    if len(header.names) == 1:
        _check_no_blanks(text, body.lines[0], body.lines[-1])
    return body


def _data_rows(
    rows: Iterator[Row], header: Header, units: list[Row], mark_restarts: bool
) -> Iterator[Row]:
    started = False
    for row in rows:
        if row.cells == header.names or (started and any(row.cells == u.cells for u in units[:3])):
            if started and mark_restarts:
                yield Row(row.line, [], comment=False)
        elif row.comment:
            continue
        elif started or row.values() or _is_lost_sample(row):
            started = True
            yield row
        elif row.cells:
            units.append(row)


def _is_lost_sample(row: Row) -> bool:
    """A row of NaN is one; a row of dashes under the header is a rule or a lack of units."""
    return all(map(is_missing, row.cells)) and any(cell.strip("-") for cell in row.cells)


def _drop_footer(rows: list[Row], text: str, notes: list[str]) -> None:
    """Drop a last line that was cut short, then empty rows, totals and text such as "End"."""
    unfinished = len(rows) > 1 and rows[-1].line == text.count("\n") + 1
    if unfinished and 0 < len(rows[-1].cells) < min(len(row.cells) for row in rows[-10:-1]):
        notes.append(f"ignored line {rows.pop().line}, which is cut short")
    while rows and (not rows[-1].values() or _is_summary(rows[-1], rows[0])):
        if (row := rows.pop()).cells:
            notes.append(f"ignored line {row.line}, which ends the table and is not data")


def _is_summary(row: Row, first: Row) -> bool:
    return bool(_SUMMARY.fullmatch(row.cells[0])) and not _SUMMARY.fullmatch(first.cells[0])


def _check_width(row: Row, header: Header) -> None:
    if len(row.cells) > len(header.names):
        raise ValueError(
            f"line {row.line} has {len(row.cells)} cells under "
            f"{counted(len(header.names), 'column name')}; name every column, and put semicolons "
            "between numbers that have decimal commas"
        )


def _check_no_blanks(text: str, first: int, last: int) -> None:
    for line, content in enumerate(text.split("\n")[first:last], start=first + 1):
        if not content.strip(' \t"'):
            raise ValueError(
                f"line {line} is blank, which in a log of one column may be a lost sample; "
                "write nan there, or delete the line"
            )
