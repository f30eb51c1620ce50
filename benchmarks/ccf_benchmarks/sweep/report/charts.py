"""Cost ratio against transitions and against seconds."""

from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ccf_agents.report.page import COLOURS, GREY, INK, literal
from ccf_benchmarks.sweep.report.curves import Curve

_COLOURS = {"ours": COLOURS[0], "ppo": COLOURS[1], "sac": COLOURS[2], "td3": COLOURS[3]}
_LINES = {"state": "--", "latents": ":"}
_MARKERS = "sD^vPX*"
_TICKS = np.array([1, 1.03, 1.1, 1.3, 2, 4, 10, 30, 100, 1000])
_FLOOR = 0.97  # The axis is logarithmic in the ratio less this, which spreads ratios near 1.


def draw_curves(axes: Any, curves: dict[str, Curve]) -> None:
    """On two axes side by side: lines are interquartile means, and dots are seeds."""
    learners = [curve for curve in curves.values() if curve.learns]
    for index, curve in enumerate(learners):
        for axis, by_seconds in zip(axes, (False, True), strict=True):
            _draw(axis, curve, by_seconds, _style(curve, index))
    for axis, label in zip(axes, ("transitions", "CPU seconds"), strict=True):
        axis.axhline(_height(1.0), color=INK, linewidth=0.8, label="Oracle")
        if "idle" in curves:
            idle = _height(curves["idle"].points[0].ratio.value)
            axis.axhline(idle, color=GREY, linewidth=0.8, linestyle="-.", label="Doing nothing")
        axis.set(xscale="log", xlabel=label)
        axis.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axis.xaxis.set_minor_locator(NullLocator())
    bottom, top = axes[0].get_ylim()
    axes[0].set_yticks(_height(_TICKS), [f"{tick:g}" for tick in _TICKS])
    axes[0].set(ylabel="cost ratio", ylim=(bottom, min(top, _height(_TICKS[-1]))))
    axes[1].legend(loc="center left", bbox_to_anchor=(1.01, 0.5))


def _draw(axis: Any, curve: Curve, by_seconds: bool, style: dict[str, Any]) -> None:
    points = curve.points
    places = [p.seconds if by_seconds else np.full(len(p.seconds), p.transitions) for p in points]
    centres = [p.typical_seconds if by_seconds else p.transitions for p in points]
    value, low, high = _height(np.array([point.ratio for point in points]).T)
    seeds = _height(np.hstack([point.costs.ratios for point in points]))
    axis.fill_between(centres, low, high, color=style["color"], alpha=0.12, linewidth=0)
    axis.scatter(np.hstack(places), seeds, 7, style["color"], alpha=0.6, linewidths=0)
    axis.plot(centres, value, label=literal(curve.title), **style)


def _style(curve: Curve, index: int) -> dict[str, Any]:
    family = curve.agent.partition("-")[0]
    if family in _COLOURS and len(curve.points) > 1:
        return {"color": _COLOURS[family], "linestyle": _LINES.get(curve.kind, "-")}
    colour = _COLOURS.get(family, (COLOURS[4], INK, COLOURS[5])[index % 3])
    return {"color": colour, "marker": _MARKERS[index % len(_MARKERS)], "markersize": 5}


def _height(ratio: Any) -> Any:
    return np.log(np.maximum(ratio - _FLOOR, 0.005))
