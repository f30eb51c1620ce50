"""The report's tables, as cells of text."""

from collections.abc import Iterator

from ccf_agents.terminal import Table
from ccf_benchmarks.sweep.report.curves import Benchmark, Curve, Point, agent_order
from ccf_benchmarks.sweep.report.statistics import Estimate, estimate, interquartile_mean

HEADLINE_BUDGETS = (500, 2000)
NOT_RUN = "–"

_SCORES = {
    "mcc": "MCC",
    "mcc_permuted": "MCC, best order",
    "probe_r2": "probe R²",
    "smallest_canonical_correlation": "smallest canonical correlation",
}


def headline(benchmark: Benchmark) -> Table:
    """Each env's cost ratios: ours at two budgets, and the others at their last."""
    columns = list(_columns(benchmark, without=("ablation", "latents", "random", "oracle")))
    seeds = most_seeds(benchmark)
    rows = [
        [label, *(_cell(curves.get(name), budget, seeds) for name, budget, _ in columns)]
        for label, curves in benchmark.items()
    ]
    return Table(["env", *(title for _, _, title in columns)], rows)


def most_seeds(benchmark: Benchmark) -> int:
    return max(len(curve.results) for curves in benchmark.values() for curve in curves.values())


def overall(benchmark: Benchmark) -> Table:
    """The agents that ran on every env, over all envs and seeds."""
    rows = []
    for name, budget, title in _columns(benchmark, without=("oracle",)):
        found = [curves[name].at(budget) for curves in benchmark.values() if name in curves]
        points = [point for point in found if point is not None]
        if len(points) == len(benchmark):
            pooled = estimate([point.costs for point in points])
            runs = sum(len(point.seconds) for point in points)
            rows.append([title, figure(pooled.value), _interval(pooled), str(runs)])
    return Table(["agent, transitions", "cost ratio", "95% interval", "runs"], rows)


def details(curves: dict[str, Curve]) -> Table:
    """One env: model-based agents at every budget, and the others at their last."""
    header = ["agent", "transitions", "cost ratio", "95% interval", "each seed", "CPU s", "wall s"]
    rows = [
        [
            curve.title,
            f"{point.transitions:,}",
            figure(point.ratio.value),
            _interval(point.ratio),
            " ".join(map(figure, point.costs.ratios)),
            _seconds(point.typical_seconds) if curve.learns else NOT_RUN,
            _seconds(float(interquartile_mean(point.wall_seconds))) if curve.learns else NOT_RUN,
        ]
        for curve in curves.values()
        if curve.kind != "oracle"
        for point in (curve.points if curve.kind in ("ours", "own") else curve.points[-1:])
    ]
    return Table(header, rows)


def encoders(benchmark: Benchmark) -> Table:
    """What each encoder knows of the true state, beside what the same MPC makes of it."""
    rows = [
        [label, curve.title, f"{point.transitions:,}", figure(point.ratio.value), *_scores(point)]
        for label, curves in benchmark.items()
        for curve in curves.values()
        if (point := main_point(curve)).scores
    ]
    return Table(["env", "encoder", "transitions", "cost ratio", *_SCORES.values()], rows)


def main_point(curve: Curve) -> Point:
    """The headline's budget for model-based agents that have it, and else the last."""
    model_based = curve.kind in ("ours", "ablation", "own")
    return (curve.at(HEADLINE_BUDGETS[-1]) if model_based else None) or curve.points[-1]


def figure(ratio: float) -> str:
    return f"{ratio:.3f}" if ratio < 2 else f"{ratio:.2f}" if ratio < 100 else f"{ratio:.3g}"


def _columns(benchmark: Benchmark, without: tuple[str, ...]) -> Iterator[tuple[str, int, str]]:
    titles = {}
    for curve in (curve for curves in benchmark.values() for curve in curves.values()):
        early = curve.at(HEADLINE_BUDGETS[0]) if curve.kind == "ours" else None
        for point in filter(None, (early, main_point(curve))) if curve.kind not in without else ():
            budget = f", {point.transitions:,}" if curve.learns else ""
            titles[curve.agent, point.transitions] = curve.title + budget
    for name, transitions in sorted(titles, key=lambda pair: (agent_order(pair[0]), pair[1])):
        yield name, transitions, titles[name, transitions]


def _cell(curve: Curve | None, budget: int, seeds: int) -> str:
    if curve is None or (point := curve.at(budget)) is None:
        return NOT_RUN
    count = len(curve.results)
    fewer = f" ({count} seed{'s' * (count > 1)})" if curve.learns and count < seeds else ""
    return figure(point.ratio.value) + fewer


def _interval(ratio: Estimate) -> str:
    return f"{figure(ratio.low)}–{figure(ratio.high)}"


def _seconds(seconds: float) -> str:
    return f"{seconds:.1f}" if seconds < 100 else f"{seconds:,.0f}"


def _scores(point: Point) -> list[str]:
    return [
        f"{interquartile_mean(point.scores[name]):.4f}" if name in point.scores else NOT_RUN
        for name in _SCORES
    ]
