"""One measured figure, and a table of them."""

from collections.abc import Iterable
from typing import NamedTuple

from ccf_agents.terminal import Table


class Row(NamedTuple):
    what: str
    value: float | None  # None if it could not be measured; `unit` then says why
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self) -> str:
        if self.value is None or (self.at_most is None and self.at_least is None):
            return ""
        if self.at_most is not None:
            return f"≤ {number(self.at_most)}: {_word(self.value <= self.at_most)}"
        least = self.at_least or 0
        return f"≥ {number(least)}: {_word(self.value >= least)}"


def as_table(rows: Iterable[Row]) -> Table:
    cells = [
        [row.what, row.unit if row.value is None else f"{number(row.value)} {row.unit}", row.target]
        for row in rows
    ]
    return Table(["what", "measured", "target"], cells)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _word(met: bool) -> str:
    return "met" if met else "MISSED"
