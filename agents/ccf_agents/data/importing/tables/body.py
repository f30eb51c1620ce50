"""Tell a log's rows of data from the units, messages, comments and footers among them."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from ccf_agents.data.importing.tables.cells import LIKE_NUMBER, is_missing, is_text, is_value
from ccf_agents.data.importing.tables.header import Header
from ccf_agents.data.importing.tables.table import BLANK, COMMENT, STRAY_QUOTE, Row, rows_of
from ccf_agents.data.wording import counted

_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|min|max):?", re.IGNORECASE)


@dataclass(frozen=True)
class Body:
    """What lies under a header, judged by the columns of the signals that are wanted."""

    header: Header
    signals: list[int]

    @cached_property
    def units(self) -> list[Row]:
        """The rows between the header and the data, which hold units or settings."""
        units = []
        for row in self._below:
            if self._begins_data(row):
                break
            units.append(row)
        if self._first_column is None:  # Settings with numbers for each channel may come first.
            for k, row in enumerate(self._below):
                if row.cells and not row.cells[0]:
                    break
                if any(is_text(row.cell(column)) for column in self.signals):
                    units = self._below[: k + 1]
        return [row for row in units if row.cells]

    @cached_property
    def head(self) -> list[Row]:
        """The first rows of data, and whatever lies among them."""
        last = self.units[-1].line if self.units else self.header.line
        below = [row for row in self._below if row.line > last]
        return below[next((k for k, row in enumerate(below) if row.cells), len(below)) :]

    def read(self, time: int | None, filmed: bool, notes: list[str]) -> pl.DataFrame:
        """Return the rows of data. Only the few that are not plainly numbers are looked at."""
        width, wanted = len(self.header.names), self.signals + ([] if time is None else [time])
        start = self.head[0].line if self.head else self.header.table.head[-1].line + 1
        cells = self.header.table.read(max([width, *(len(r.cells) for r in self.head)]) + 2)
        cells = cells.slice(cells["line"].search_sorted(start))
        cells = self._without_footer(cells, wanted, notes)
        odd = cells.filter(
            pl.any_horizontal(
                *(~pl.col(str(k)).str.contains(f"^({LIKE_NUMBER}|$)") for k in wanted),
                pl.all_horizontal(pl.col(str(k)) == "" for k in self.signals[:1] + wanted[-1:]),
                pl.col("0").str.contains(f"^{COMMENT}"),
                *(pl.col(name) != "" for name in cells.columns[width:] if name != "line"),
            )
        )
        if width == 1 and (blank := odd.filter(pl.col("0") == BLANK)["line"]).len():
            raise ValueError(
                f"line {blank[0]} is blank, which in a log of one column may be a lost sample; "
                "write nan there, or delete the line"
            )
        skipped, restarts, messages = [], [], []
        headings = [self.header.names, *(row.cells for row in self.units[:3])]
        for row in rows_of(odd):
            if row.cells in headings:
                # Without times, only a row's place tells its instant, and a repeated header is a
                # restart. Beside a video, an extra row would shift all that follow.
                (restarts if time is None and not filmed else skipped).append(row.line)
            elif row.comment or (time is not None and not row.cells):
                skipped.append(row.line)
            elif self._is_message(row, time):
                messages.append(row)
            elif len(row.cells) > width:
                raise ValueError(
                    f"line {row.line} has {len(row.cells)} cells under "
                    f"{counted(width, 'column name')}; name every column, and put semicolons "
                    "between numbers that have decimal commas"
                )
        line = pl.col("line")
        cells = cells.select("line", *dict.fromkeys(map(str, wanted)))
        if skipped or messages:
            cells = cells.filter(~line.is_in(skipped + [row.line for row in messages]))
        if restarts:
            blanked = pl.when(~line.is_in(restarts)).then(pl.exclude("line")).otherwise(pl.lit(""))
            cells = cells.with_columns(blanked)
        self._report(len(cells), messages, notes)
        return cells

    @cached_property
    def _below(self) -> list[Row]:
        rows = self.header.table.head
        return [row for row in rows if row.line > self.header.line and not row.comment]

    @cached_property
    def _first_column(self) -> bool | None:
        """True if it holds mostly values, None if it is mostly empty, and False for text."""
        cells = [row.cell(0) for row in self._below[-50:] if row.values()]
        if 2 * cells.count("") > len(cells):
            return None
        return 2 * sum(map(is_value, cells)) >= len(cells)

    def _is_labelled(self, row: Row) -> bool:
        return bool(self._first_column) and is_text(row.cell(0))

    def _begins_data(self, row: Row) -> bool:
        if not row.values():  # A row of NaN is a lost sample; one of dashes, a rule or no units.
            return all(map(is_missing, row.cells)) and any(cell.strip("-") for cell in row.cells)
        if self._is_message(row, None) or (self._is_labelled(row) and 0 not in self.signals):
            return False
        cells = [row.cell(column) for column in self.signals]
        return is_value(row.cells[0]) or any(map(is_value, cells)) or not any(map(is_text, cells))

    def _is_message(self, row: Row, time: int | None) -> bool:
        """Words in place of a whole row are a message; in place of one number, an error."""
        stamp = "" if time is None else row.cell(time)
        cells = [row.cell(column) for column in self.signals]
        if is_text(stamp):
            return not (re.match(LIKE_NUMBER, stamp) and any(map(is_value, cells)))
        whole = max(self.signals) < len(row.cells) <= len(self.header.names)
        if whole and len(set(cells)) == 1 and " " not in cells[0]:  # As in "ERR,ERR".
            return self._is_labelled(row) and 0 not in self.signals and is_text(cells[0])
        if not any(re.match(LIKE_NUMBER, cell) and " " not in cell for cell in cells):
            words = any(map(is_text, cells)) or self._is_labelled(row)
            return words and not any(map(is_value, cells))
        return self._is_labelled(row) and not whole

    def _without_footer(
        self, cells: pl.DataFrame, wanted: list[int], notes: list[str]
    ) -> pl.DataFrame:
        """Drop a last line that was cut short, then empty rows, totals and text such as "End"."""
        end = len(cells)
        if end > 1 and cells["line"][-1] == self.header.table.open_line:
            *before, last = rows_of(cells.tail(200))
            if last.cells and _is_cut(last, [row for row in before if row.values()], wanted):
                notes.append(f"ignored line {last.line}, which is cut short")
                end -= 1
        labelled = bool(self.head and _SUMMARY.fullmatch(self.head[0].cell(0)))
        filled = cells.head(end).select(pl.any_horizontal(pl.exclude("line") != "").arg_true())
        ignored = []
        for index in filled.to_series().reverse():
            row = next(rows_of(cells.slice(index, 1)))
            if row.values() and (labelled or not _SUMMARY.fullmatch(row.cells[0])):
                break
            ignored += [] if row.comment else [row.line]
        else:
            index = -1
        notes += [f"ignored line {n}, which ends the table and is not data" for n in ignored[:3]]
        return cells.head(index + 1)

    def _report(self, rows: int, messages: list[Row], notes: list[str]) -> None:
        notes += [f"took line {row.line} for units or a note, not data" for row in self.units[:3]]
        if messages:
            lines = counted(len(messages), "line")
            notes.append(f"skipped {lines} of text among the rows, such as {_quoted(messages[0])}")
        if rows < 2:
            example = next(iter(messages or self.units), None)
            text = f"; {_quoted(example)} does not hold the numbers asked for" if example else ""
            raise ValueError(f"it has {counted(rows, 'row')} of data; at least 2 are needed{text}")


def _quoted(row: Row) -> str:
    return f"line {row.line}, {' '.join(row.cells)[:40]!r}"


def _is_cut(last: Row, before: list[Row], wanted: list[int]) -> bool:
    """Whether a line lacks cells, or its last number lacks digits that those above it have."""
    column = len(last.cells) - 1
    if not before or len(last.cells) < min(len(row.cells) for row in before[-9:]):
        return bool(before) and not last.comment
    above = [cell for row in before if is_value(cell := row.cell(column))]
    if (
        column not in wanted
        or not above
        or not re.match(rf"[-+{STRAY_QUOTE}]|[.,]?\d", last.cells[-1])
    ):
        return False
    tails = [_tail(cell) for cell in above]
    if not is_value(last.cells[-1]) or _tail(last.cells[-1]) in {".", ","} - set(tails):
        return True
    if not any(tails):  # Whole numbers show nothing, unless they are all as long.
        sizes = {len(cell.lstrip("+-")) for cell in above}
        return (
            len(above) >= 50 and len(sizes) == 1 and len(last.cells[-1].lstrip("+-")) < min(sizes)
        )
    padded = any(re.search(r"[.,]\d*0$|[eE]", tail) for tail in tails)
    fixed = len(set(map(len, tails))) == 1 and (padded or len(above) >= 50)
    return len(_tail(last.cells[-1])) < min(map(len, tails)) - (0 if fixed else 3)


def _tail(number: str) -> str:
    """Return what follows a number's whole part."""
    return re.sub(r"^[+-]?\d*", "", number)
