"""Tell a row that lost a cell, and so is shifted, from one that leaves off its empty last cells."""

import polars as pl

from ccf_agents.data.importing.tables.table import BLANK

_WINDOW = 21  # Rows. Those around a cell show what its column holds.
_HABIT = 0.04  # The share of short rows above which they are the writer's way.
_SAMPLE = 1000
_FAR = 1e300


def shifted_lines(block: pl.DataFrame, wanted: list[int]) -> list[int]:
    """Return the short rows whose `wanted` cells may belong to columns further right.

    Had a row lost such a cell, all from the last wanted one on would be like the columns to their
    right. A rare short row is sound only if they are clearly more like their own. Common ones are
    sound unless most of them are clearly more like the others.
    """
    size = pl.col("size")
    if "size" not in block or block["size"].min() == block["size"].max():
        return []
    block = block.filter(pl.col("0") != BLANK)
    sizes = block.filter((size > 1) | (size == size.max()))["size"]
    usual = min(max(sizes.mode(), default=0), block.width - 2)
    lines: list[int] = []
    full = block.filter(size >= usual)
    for count in block.filter(size < usual)["size"].unique():
        if count - 1 in wanted and 2 * (full[str(count - 1)] == "").sum() > len(full):
            continue  # Signals that have rows of their own.
        columns = range(min(max(wanted), count - 1), count)
        own, moved = (
            pl.sum_horizontal(_distance(k, k + shift, size >= usual) for k in columns)
            for shift in (0, usual - count)
        )
        if (block["size"] == count).sum() > 1 + _HABIT * len(block):
            clear = (10 * moved < own).filter(size == count).mean()
            if (block.head(_SAMPLE).select(clear).item() or 0) <= 0.5:
                continue
        lines += block.filter(size == count, moved <= 10 * own)["line"].to_list()
    return lines


def _distance(cell: int, column: int, full: pl.Expr) -> pl.Expr:
    """How far a cell lies outside thrice a column's range, or three of its largest steps.

    Words lie far from numbers.
    """
    value, others = _number(cell), pl.when(full).then(_number(column))
    low, high = (
        extreme(_WINDOW, min_samples=1, center=True)
        for extreme in (others.rolling_min, others.rolling_max)
    )
    held = others.forward_fill()
    step = held.diff().abs().rolling_max(_WINDOW, min_samples=1, center=True)
    outside = pl.max_horizontal(
        2 * low - high - value, value - 2 * high + low, (value - held).abs() - 3 * step, 0
    )
    return pl.when(value.is_null() == low.is_null()).then(outside).otherwise(_FAR)


def _number(column: int) -> pl.Expr:
    """The number that a cell begins with, which is enough to compare."""
    text = pl.col(str(column)).str.extract(r"^[+-]?[.,]?\d[\d.,]*(?:[eE][+-]?\d+)?", 0)
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
