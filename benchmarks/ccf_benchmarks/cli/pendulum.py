"""`ccf-bench pendulum`"""

from functools import partial
from pathlib import Path


def run(
    transitions: tuple[int, ...] = (2000,),
    seeds: int = 5,
    out: Path = Path("runs/pendulum.json"),
    again: bool = False,
    page: Path | None = None,
) -> None:
    """Swing up Gymnasium's Pendulum-v1 from its own pictures: cost ratios against value iteration.

    Args:
        transitions: How many random transitions to learn from.
        seeds: Seeds 0, 1, ... pick the data and the fit.
        out: Where the scores of each seed are kept; a stopped run goes on from them.
        again: Measure again what is already in that file.
        page: A Markdown page whose table to replace.
    """
    from ccf_agents.limits import check_count
    from ccf_agents.terminal import Table
    from ccf_benchmarks.ledger import Ledger
    from ccf_benchmarks.markdown import publish
    from ccf_benchmarks.swing_up import swing_up

    ledger, rows, each = Ledger(out, again), [], range(check_count("seeds", seeds, 1000))
    for count in transitions:
        results = [
            ledger.get(f"transitions={count} seed={s}", partial(swing_up, count, s)) for s in each
        ]
        ratios = [f"{scores['cost_ratio']:.3f}" for scores in results]
        rows.append([f"{count:,}", *ratios, f"{max(scores['seconds'] for scores in results):.0f}"])
    header = ["transitions", *(f"seed {seed}" for seed in each), "slowest fit, s"]
    publish("Pendulum-v1 from its pictures: cost ratio", Table(header, rows), page, "pendulum")
