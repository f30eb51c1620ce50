"""`ccf-bench import`"""

from pathlib import Path


def run(megabytes: float = 24, rounds: int = 3, page: Path | None = None) -> None:
    """Time `ccf import` on a CSV log of three columns, and on one ten times as long.

    Args:
        megabytes: The shorter log's size, from 0.001 to 50. The targets are for 24.
        rounds: How often each is imported. The figures are medians.
        page: A Markdown page whose table to replace.
    """
    from ccf_agents.limits import check_count
    from ccf_benchmarks.markdown import publish
    from ccf_benchmarks.speed.importing import measure_import
    from ccf_benchmarks.speed.rows import as_table

    check_count("rounds", rounds, 100)
    if not 0.001 <= megabytes <= 50:
        raise ValueError(f"megabytes must be from 0.001 to 50, not {megabytes}")
    publish("Importing a log", as_table(measure_import(megabytes, rounds)), page, "import")
