"""`ccf-bench live`"""

from pathlib import Path
from typing import Literal, get_args

Part = Literal["rig", "envs", "real-time"]


def run(
    parts: tuple[Part, ...] = get_args(Part),
    rows: tuple[str, ...] = (),
    seeds: int = 3,
    seconds: float = 600,
    out: Path = Path("runs/live.json"),
    again: bool = False,
    page: Path | None = None,
) -> None:
    """Faults, latency and light on a filmed cart; false alarms; exported C; and a real-time run.

    It needs the video extra, a C compiler named cc, and for "real-time" Linux.

    Args:
        parts: What to measure.
        rows: For "envs", only those whose names contain one of these.
        seeds: For "rig", how many films.
        seconds: Of the real-time run.
        out: Where the scores are kept; a stopped run goes on from them.
        again: Measure again what is already in that file.
        page: A Markdown page whose tables to replace.
    """
    from ccf_agents.control.settings import check_number
    from ccf_agents.limits import check_count
    from ccf_benchmarks.ledger import Ledger, matching
    from ccf_benchmarks.live import tables
    from ccf_benchmarks.live.on_the_envs import WORLDS
    from ccf_benchmarks.markdown import publish
    from ccf_benchmarks.speed.rows import as_table

    check_count("seeds", seeds, 1000)
    check_number("seconds", seconds, 2, 86_400)
    ledger = Ledger(out, again)
    sections = {
        "rig": ("A filmed cart", tables.rig_rows(ledger, range(seeds))),
        "envs": ("Healthy runs, and exported C", tables.env_rows(ledger, matching(WORLDS, rows))),
        "real-time": ("In real time", tables.real_time_rows(ledger, seconds)),
    }
    for part in parts:
        title, found = sections[part]
        publish(title, as_table(found), page, f"live {part}")
