"""Sentences that say who won, whoever it was."""

from collections.abc import Iterator

from ccf_benchmarks.sweep.report.curves import Benchmark, Curve, Point
from ccf_benchmarks.sweep.report.tables import figure, main_point


def verdicts(benchmark: Benchmark) -> list[str]:
    """Ours against the best pixel baseline, then every other agent that beats ours."""
    contests = {
        label: (curves["ours"], best)
        for label, curves in benchmark.items()
        if "ours" in curves and (best := _best_on_pixels(curves))
    }
    return [*_tally(contests), *_defeats(benchmark), *_useless(benchmark)]


def conditions(benchmark: Benchmark) -> str:
    """What the figures are, and where they were measured."""
    results = [r for curves in benchmark.values() for c in curves.values() for r in c.results]
    episodes = sorted({result["run"]["episodes"] for result in results})
    machines = {r["hardware"].get("gpu", r["hardware"]["cpu"]) for r in results}
    libraries = {
        f"torch {r['versions']['torch']}, Stable-Baselines3 {r['versions']['stable-baselines3']}"
        for r in results
    }
    return (
        f"A cost ratio is an agent's mean cost over the oracle's on the same "
        f"{' or '.join(map(str, episodes))} episodes, so 1 is the oracle's and lower is better. "
        "Figures are interquartile means over seeds, and intervals resample seeds and episodes. "
        "Seconds are the CPU time of one thread for collecting and learning, without evaluation; "
        "wall time is beside them, and includes waiting for a busy machine. "
        f"Measured on {' and '.join(sorted(machines))} with {'; '.join(sorted(libraries))}."
    )


def _best_on_pixels(curves: dict[str, Curve]) -> tuple[Curve, Point] | None:
    """Each baseline at its best budget, so that one which got worse late is not held to that."""
    pairs = [(c, point) for c in curves.values() if c.kind == "pixels" for point in c.points]
    return min(pairs, key=lambda pair: pair[1].ratio.value, default=None)


def _tally(contests: dict[str, tuple[Curve, tuple[Curve, Point]]]) -> Iterator[str]:
    budgets = sorted({point.transitions for ours, _ in contests.values() for point in ours.points})
    counts = []
    for budget in budgets:
        met = [(p, rival) for ours, (_, rival) in contests.values() if (p := ours.at(budget))]
        wins = sum(point.ratio.value < rival.ratio.value for point, rival in met)
        counts.append(f"{wins} of {len(met)} with {budget:,}")
    if counts:
        yield (
            "Envs on which ours beats the best pixel baseline at its best budget, by our number of "
            f"transitions: {'; '.join(counts)}."
        )


def _defeats(benchmark: Benchmark) -> Iterator[str]:
    for label, curves in benchmark.items():
        if "ours" not in curves:
            continue
        ours = main_point(curves["ours"])
        best = {c: min(c.points, key=lambda p: p.ratio.value) for c in curves.values()}
        winners = [
            f"{curve.title} ({figure(point.ratio.value)} at {point.transitions:,})"
            for curve, point in best.items()
            if curve.kind not in ("ours", "oracle") and point.ratio.value < ours.ratio.value
        ]
        if winners:
            yield (
                f"On {label}, ours ({figure(ours.ratio.value)} at {ours.transitions:,}) is beaten "
                f"by {' and by '.join(winners)}."
            )


def _useless(benchmark: Benchmark) -> Iterator[str]:
    for label, curves in benchmark.items():
        idle = curves["idle"].points[0].ratio.value if "idle" in curves else float("inf")
        for curve in curves.values():
            baseline = curve.kind in ("pixels", "state", "latents")
            if baseline and curve.points[-1].ratio.value >= idle:
                yield f"On {label}, {curve.title} is no better than doing nothing."
