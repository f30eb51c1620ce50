"""Read columns of True and False, or on and off, as 1 and 0."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from ccf_agents.data.importing.tables.cells import SWITCHES, is_missing
from ccf_agents.data.importing.tables.header import Header


def with_switches(header: Header, signals: list[int], notes: list[str]) -> Header:
    """Only columns that mostly hold such words are changed: elsewhere "on" is part of a message."""
    table, keys = header.table, []
    for column in signals:
        cells = [row.cell(column).lower() for row in header.below()]
        if sum(1 if cell in SWITCHES else -(not is_missing(cell)) for cell in cells) > 0:
            keys.append(str(column))
            seen = ", ".join(f"{word} as {n}" for word, n in SWITCHES.items() if word in cells)
            notes.append(f"in column {header.names[column]!r}, read {seen}")

    def read(width: int | None) -> Iterator[pl.DataFrame]:
        for block in table.read(width):
            yield block.with_columns(
                pl.col(key).str.to_lowercase().replace_strict(SWITCHES, default=pl.col(key))
                for key in keys
            )

    return header._replace(table=replace(table, read=read)) if keys else header
