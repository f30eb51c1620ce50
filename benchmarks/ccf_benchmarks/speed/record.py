"""The file of speed results. Each part keeps its own hardware and versions."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ccf_agents.storage import atomic_write
from ccf_benchmarks.records import hardware, rounded, versions
from ccf_benchmarks.speed.rows import Row

KIND = "ccf-bench speed 1"

Parts = dict[str, dict[str, Any]]


def read_parts(path: Path | None) -> Parts:
    """What an earlier run left. Any other file is refused, since it would be replaced."""
    if path is None or not path.exists():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["kind"] == KIND and all(map(rows_of, stored["parts"].values())):
            return dict(stored["parts"])
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise ValueError(f"{path} exists and is not a file of `ccf-bench speed`; choose another name")


def as_part(rows: Sequence[Row]) -> dict[str, Any]:
    return {
        "date": datetime.now(UTC).date().isoformat(),
        "hardware": hardware(),
        "versions": versions("do-mpc"),
        "rows": [{name: rounded(value) for name, value in row._asdict().items()} for row in rows],
    }


def rows_of(part: dict[str, Any]) -> list[Row]:
    return [Row(**row) for row in part["rows"]]


def write_parts(path: Path, parts: Parts) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps({"kind": KIND, "parts": parts}, indent=1) + "\n")
