"""Spreadsheets and MAT files as tables."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ccf_agents.data.importing.tables.table import Table, from_columns
from ccf_agents.limits import MAX_SIGNALS


def sheet_tables(path: Path) -> list[Table]:
    """Return the sheets of an Excel or OpenDocument file."""
    from python_calamine import CalamineError, load_workbook

    try:
        with path.open("rb") as file, load_workbook(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise ValueError(
            f"it is not a readable spreadsheet ({error}); save the log as CSV"
        ) from error
    return [
        Table(
            from_columns([pl.Series(map(_text, cells)) for cells in zip(*rows, strict=True)]), name
        )
        for name, rows in sheets.items()
        if any(rows)
    ]


def mat_tables(path: Path, wanted: Sequence[str]) -> list[Table]:
    """Return a table for each length of vector, with the file's scalars as its preamble."""
    from scipy.io.matlab import MatReadError, loadmat

    try:
        with path.open("rb") as file:
            variables = loadmat(file, simplify_cells=True)
    except NotImplementedError:
        raise ValueError("it is a MAT file of version 7.3; in MATLAB, save it with -v7") from None
    except (MatReadError, OSError, LookupError, TypeError, ValueError, zlib.error) as error:
        raise ValueError(f"it is cut off, or not a MAT file ({error})") from error
    arrays: dict[tuple[str, ...], NDArray[Any]] = {}
    for place, array in _arrays((), {k: v for k, v in variables.items() if k[:2] != "__"}):
        twins = (other for known, other in arrays.items() if known[-1] == place[-1])
        if not any(np.array_equal(array, twin) for twin in twins):  # Such as each signal's times.
            arrays[place] = array
    repeats = Counter(place[-1] for place in arrays)
    named = {
        full if (full := ".".join(place)) in wanted or repeats[place[-1]] > 1 else place[-1]: array
        for place, array in arrays.items()
    }
    preamble = [[name, _text(float(array))] for name, array in named.items() if not array.ndim]
    groups: dict[int, dict[str, NDArray[Any]]] = {}
    for name, array in named.items():
        if array.ndim == 1:
            groups.setdefault(len(array), {})[name] = array
        elif array.ndim == 2 and min(array.shape) <= MAX_SIGNALS:
            for k, column in enumerate(array.T if len(array) >= array.shape[1] else array):
                groups.setdefault(len(column), {})[f"{name}_{k + 1}"] = column
    if not groups:
        raise ValueError(
            "it holds no vectors of numbers; only MATLAB reads its timetable and timeseries "
            "objects, so save their columns as variables, or as CSV"
        )
    return [_stack(preamble, groups[length]) for length in sorted(groups, reverse=True)]


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        return f"{_text(value.total_seconds())} s"
    if not isinstance(value, float):
        return str(value)
    if value.is_integer():
        return str(int(value))
    # With an exponent, 1.234 cannot be taken for thousands beside text such as 1,5.
    return repr(value) + "e0" * repr(value)[-1].isdigit() * ("e" not in repr(value))


def _arrays(place: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], NDArray[Any]]]:
    """Flatten structs. A signal, as from Simulink or dSPACE, goes by its label or its variable."""
    if isinstance(value, dict):
        texts = {key: field for key, field in value.items() if isinstance(field, str)}
        label = texts.get("Name") or texts.get("label") or "time" * (texts.get("Unit") == "s")
        contents = value.keys() & {"Data", "values", "signals"}
        for key, field in value.items():
            if place and contents == {key}:
                yield from _arrays((*place, label) if label else place, field)
            else:
                yield from _arrays((*place, key), field)
    elif isinstance(value, list) and _are_samples(value):
        yield from _arrays(place, {key: np.array([row[key] for row in value]) for key in value[0]})
    elif isinstance(value, list):
        for k, item in enumerate(value):
            yield from _arrays((*place[:-1], f"{place[-1]}_{k + 1}"), item)
    elif (array := np.asarray(value)).dtype.kind in "buif" and array.size:
        yield place, array.astype(np.float64)


def _are_samples(items: list[Any]) -> bool:
    """Whether these are structs of scalars, as `log(k).u = ...` in a loop makes them."""
    return len(items) > 1 and all(
        isinstance(item, dict)
        and item.keys() == items[0].keys()
        and all(map(np.isscalar, item.values()))
        for item in items
    )


def _stack(preamble: list[list[str]], vectors: dict[str, NDArray[Any]]) -> Table:
    tops = zip_longest(*preamble, vectors, fillvalue="")
    empty = np.full(len(next(iter(vectors.values()))), np.nan)
    columns = [
        pl.Series(top).append(pl.Series(values, nan_to_null=values is empty).cast(pl.String))
        for top, values in zip_longest(tops, vectors.values(), fillvalue=empty)
    ]
    return Table(from_columns(columns))
