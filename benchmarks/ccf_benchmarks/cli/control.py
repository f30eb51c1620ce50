"""`ccf-bench control`"""

from pathlib import Path


def run(
    rows: tuple[str, ...] = (),
    out: Path = Path("runs/envs.json"),
    again: bool = False,
    page: Path | None = None,
) -> None:
    """Fit from pixels with default settings, then control: medians over 3 seeds.

    Args:
        rows: Only rows whose names contain one of these, such as "Docking" or "delay".
        out: Where the scores of each seed are kept; a stopped run goes on from them.
        again: Measure again what is already in that file.
        page: A Markdown page whose tables to replace.
    """
    from ccf_benchmarks.cases import CONTROL, GOALS, table
    from ccf_benchmarks.ledger import Ledger, matching
    from ccf_benchmarks.markdown import publish

    ledger, wanted = Ledger(out, again), matching([case.name for case in CONTROL + GOALS], rows)
    costs = ("cost_ratio", "worst cost_ratio", "worst episodes_lost")
    to_rest = (*costs, "smallest_canonical_correlation", "frequency_error", "damping_error")
    for title, marker, cases, columns in (
        ("Bringing the plant to rest", "control", CONTROL, to_rest),
        ("A set point given as a picture", "goals", GOALS, ("goal_miss", "worst worst_goal_miss")),
    ):
        if chosen := [case for case in cases if case.name in wanted]:
            publish(title, table(chosen, (), columns, ledger), page, marker)
