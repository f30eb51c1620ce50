"""What serial terminals capture: a stamp before each line, and values that carry their names."""

import re
from collections import Counter

import polars as pl

from ccf_agents.data.importing.tables.table import Reader, from_columns

_STAMP = r"^(?:\[([^\]\n]*\d:\d\d[^\]\n]*)\]|(\d\d:\d\d:\d\d(?:\.\d+)?) -?>) ?"
_LABEL = r"""(?:^|[\s,;|{>])["']?([^\W\d][\w./()\[\]]*)["']? *[:=]"""
_VALUE = r"((?:[^\x1f,;|\t}]|,\d)*)"


def split_stamps(text: str) -> tuple[str, pl.Series | None]:
    """Take off the "10:15:30.123 -> " or "[10:15:30.123] " that begins most lines."""
    start = text[:100_000]
    if 2 * len(re.findall(_STAMP, start, re.MULTILINE)) <= len(re.findall(r"\S.*", start)):
        return text, None
    lines = _lines(text)
    stamps = lines.str.extract(_STAMP, 1).fill_null(lines.str.extract(_STAMP, 2)).fill_null("")
    return lines.str.replace(_STAMP, "").str.join("\n").item(), stamps


def labelled_values(head: str, text: str) -> Reader | None:
    """Read lines such as "u:0.5,y:2", "u = 0.5 y = 2" or flat JSON, if most lines are such.

    Values may also come one to a line: a row then ends where the names start again.
    """
    rows = re.findall(r"^[ \t\"]*[-+.]?\d", head, re.MULTILINE)
    found = [
        re.findall(_LABEL, line)
        for line in head.split("\n")
        if re.match(rf"""[^,;\t\d]*?{_LABEL}[\s"]*[-+.]?\d""", line)
    ]
    counts = Counter(name for names in found for name in names)
    often = max(2, max(counts.values(), default=0) / 10)
    regular = [names for names in found if counts[names[0]] >= often]
    if len(regular) <= len(rows):
        return None
    fullest = max(regular, key=len)  # The first line may begin anywhere.
    names = [name for name in dict.fromkeys([*fullest, *counts]) if counts[name] >= often]
    marked = _lines(text).str.replace_all(_LABEL, "\x1f$1\x1e")
    opening = marked.str.extract(r"^([^\x1f]*)\x1f").str.replace_all(r"[\W\d]", "")
    values = {
        str(k): marked.str.extract(rf"\x1f{pl.escape_regex(name)}\x1e\s*{_VALUE}")
        for k, name in enumerate(names)
    }
    places = [pl.when(pl.col(key).is_not_null()).then(int(key)) for key in values]
    cells = (
        pl.DataFrame(values)
        .with_row_index("line", 1)
        .with_columns(first=pl.min_horizontal(places), last=pl.max_horizontal(places))
        .filter(opening == opening.drop_nulls().mode().min(), pl.col("first").is_not_null())
        .group_by((pl.col("first") <= pl.col("last").shift()).fill_null(False).cum_sum())
        .agg(pl.col(*values).drop_nulls().first().str.strip_chars(' "'), pl.col("line").last())
        .sort("line")
    )
    columns = [
        pl.Series([name]).append(cells[key]) for name, key in zip(names, values, strict=True)
    ]
    return from_columns(columns, pl.Series([0], dtype=pl.UInt32).append(cells["line"]))


def _lines(text: str) -> pl.Series:
    return pl.Series(text.split("\n"))
