"""What terminals and loggers write: a stamp before each line, and values that carry their names."""

import re
from collections import Counter

import polars as pl

from ccf_agents.data.importing.tables.cells import LIKE_NUMBER, SWITCHES
from ccf_agents.data.importing.tables.table import Reader, from_columns

_DATE = r"(?:\d{1,4}[-./]\d\d?[-./]\d{1,4}|[A-Z][a-z]{2} +\d\d?)[ T]+"
_FRACTION = r"(?:\.\d+|,\d{3}(?=[\s;\]]))?+(?: ?[AP]M)?+"
_STAMP = re.compile(
    rf"""(?mx)^(?:\[\ ?[A-Z]+\]\ )?(?:
    \[(?:[^\]\n]*?(\d+:\d\d(?::\d\d)?(?-x:{_FRACTION}))[^\]\n]*  # [Wed 10:15:30.123]
        |\ *(\d+\.\d{{3,}})(?:\ [\d.]+)?)\]\ ?  # [12.345678], in seconds
    |"?((?-x:(?:{_DATE})?\d\d?:\d\d:\d\d{_FRACTION}))(?:\ ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?+"?
        (?:\ -?>\ ?|[,;]|:?[ \t]++(?![,;|])))  # 10:15:30.123 ->
    """
)
_BRACKETED = re.compile(
    r"(?m)(^|[>\]] ) *[(\[]+(?=.*[, ;\t])((?:[^()\[\]\n]|\(\w*\))*)[)\]]+[,;]? *$"
)
_OPENING_CHARACTERS = 2**15
_NAME = r"[^\W\d][\w./()\[\]]*"
_LABELS = (  # The word before a colon may follow others, which are of the name or are not.
    rf"""(?:^|[\s,;|{{>])["']?({_NAME})["']? *[:=]""",
    rf"""(?:^|[\t,;|{{>]) *["']?({_NAME}(?: [\w./()\[\]]+){{0,4}})["']? *[:=]""",
)
_OPENING = r"(?>\[[^\]]*\]|\([^)]*\)|[^,;\t\d])*?"  # Such as "I (1020) motor:".
_READING = rf"(?:{LIKE_NUMBER}|(?i:{'|'.join(SWITCHES)})\b)"
_VALUE = r"((?:[^\x1f,;|\t}]|,\d)*)"


def without_brackets(text: str) -> str:
    """If most lines are tuples or lists, as Python and NumPy print them, keep what they hold."""
    head = text[:_OPENING_CHARACTERS]
    if 2 * len(_BRACKETED.findall(head)) <= len(re.findall(r"\d.*", head)):
        return text
    return _BRACKETED.sub(lambda found: found[1] + found[2].replace("'", '"'), text)


def stamp_end(head: str) -> str | None:
    """Return the character that ends the stamps, if most lines begin with one."""
    found = [stamp[0][-1] for stamp in _STAMP.finditer(head)]
    return found[-1] if 2 * len(found) > len(re.findall(r"\S.*", head)) else None


def without_stamps(text: str) -> str:
    """Take the stamp off each line."""
    return _STAMP.sub("", text)


def read_stamps(text: str) -> pl.Series:
    """Return each line's stamp, which is empty where it has none."""
    found = map(_STAMP.match, text.split("\n"))
    return pl.Series([stamp[stamp.lastindex or 0] if stamp else "" for stamp in found])


def find_labels(head: str) -> dict[tuple[str, ...], str]:
    """If most lines are like "u:0.5,y:2", "u = 0.5 y = 2" or flat JSON, return their names.

    Each way of reading the names comes with the pattern that finds them.
    """
    rows = re.findall(r"^[ \t\"]*[-+.]?\d", head, re.MULTILINE)
    ways: dict[tuple[str, ...], str] = {}
    for label in _LABELS:
        found = [
            re.findall(label, line)
            for line in head.split("\n")
            if re.match(rf"""{_OPENING}{label}[\s"]*{_READING}""", line)
        ]
        counts = Counter(name for names in found for name in names)
        often = max(2, max(counts.values(), default=0) / 10)
        regular = [n for n in found if counts[n[0]] >= often and len(set(n)) == len(n)]
        if len(regular) > len(rows):
            fullest = max(regular, key=len)  # The first line may begin anywhere.
            names = (name for name in dict.fromkeys([*fullest, *counts]) if counts[name] >= often)
            ways.setdefault(tuple(names), label)
    return ways


def labelled_values(text: str, names: tuple[str, ...], label: str) -> Reader:
    """Values may also come one to a line: a row then ends where the names start again."""
    lines = pl.Series(text.split("\n"))
    marked = lines.str.replace_all(label, "\x1f$1\x1e")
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
