"""From pixels to a model and a controller, on our envs, scored against the truth."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from statistics import median
from typing import Any

import gymnasium as gym
import numpy as np

from ccf_agents import MPCAgent, collect
from ccf_agents.core.arrays import Array
from ccf_agents.terminal import Table
from ccf_benchmarks.ledger import Ledger, Scores, matching, timed_fit
from ccf_benchmarks.oracle import ccf_env
from ccf_benchmarks.scoring import EPISODES, cost_ratio, score_model
from ccf_gym.systems import LinearSystem


@dataclass(frozen=True)
class Case:
    """Seed s picks the plant, where there is a choice, the data and the fit."""

    env_id: str
    options: dict[str, Any] = field(default_factory=dict)
    transitions: int = 2000
    seeds: int = 3

    @property
    def name(self) -> str:
        options = (f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
                   for key, value in self.options.items())  # fmt: skip
        return " ".join(
            [self.env_id.rpartition(":")[2].removeprefix("CCF-").removesuffix("-v0"), *options]
        )

    def results(self, ledger: Ledger) -> list[Scores]:
        return [
            ledger.get(
                f"{self.name} transitions={self.transitions} seed={seed}",
                partial(self._measure, seed),
            )
            for seed in range(self.seeds)
        ]

    def _measure(self, seed: int) -> Scores:
        """The learner is told the order, and whether the plant is linear and the view partial."""
        env = gym.make(self.env_id, system_seed=seed, **self.options)
        system = ccf_env(env).system
        model, scores = timed_fit(
            collect(env, self.transitions, seed),
            system.orders[0],
            dynamics="linear" if isinstance(system, LinearSystem) else "nonlinear",
            view=self.options.get("view", "state"),
            seed=seed,
        )
        scores |= {k: v for k, v in asdict(score_model(env, model)).items() if v is not None}
        if isinstance(system, LinearSystem) and model.dt is not None:
            scores |= _mode_errors(model.A, system.A)
        watched = _Ends(env)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            scores["cost_ratio"] = cost_ratio(watched, MPCAgent(model))
        return scores | watched.scores(self.options.get("task") == "setpoint")


def _mode_errors(learned: Array, true: Array) -> Scores:
    """The worst relative errors of the natural frequencies and damping ratios of damped modes."""
    poles = np.linalg.eigvals(true)
    poles = poles[(poles.imag > 1e-3) & (np.abs(poles) < 1 - 1e-6)]
    if not poles.size:
        return {}
    found = np.linalg.eigvals(learned).astype(complex)
    ours, theirs = np.log(found[np.abs(found - poles[:, None]).argmin(1)]), np.log(poles)
    dampings = (ours.real / np.abs(ours)) / (theirs.real / np.abs(theirs))
    return {
        "frequency_error": float(np.abs(np.abs(ours / theirs) - 1).max()),
        "damping_error": float(np.abs(dampings - 1).max()),
    }


class _Ends(gym.Wrapper[Any, Any, Any, Any]):
    """Notes how the first `EPISODES` episodes end, which in `cost_ratio` are the agent's."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._ends: list[tuple[bool, float]] = []

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        obs, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            goal = info.get("goal", 0 * info["state"])
            miss = np.linalg.norm(info["state"] - goal) / (np.linalg.norm(goal) or 1.0)
            self._ends.append((terminated, float(miss)))
        return obs, reward, terminated, truncated, info

    def scores(self, with_goal: bool) -> Scores:
        lost, misses = zip(*self._ends[:EPISODES], strict=True)
        goal = {"goal_miss": median(misses), "worst_goal_miss": max(misses)}
        return {"episodes_lost": sum(lost)} | (goal if with_goal else {})


# Each column's heading and format. A column is a median over seeds, or their worst if so named.
_COLUMNS = {
    "mcc": ("MCC", ".5f"),
    "smallest_canonical_correlation": ("smallest corr.", ".4f"),
    "mcc_model": ("MCC(M)", ".4f"),
    "mcc_input_rows": ("input rows", ".4f"),
    "coefficient_error": ("coeff. error", ".4f"),
    "frequency_error": ("frequency error", ".3%"),
    "damping_error": ("damping error", ".2%"),
    "cost_ratio": ("cost ratio", ".3f"),
    "worst cost_ratio": ("worst seed", ".3f"),
    "worst episodes_lost": ("episodes lost", "d"),
    "goal_miss": ("final miss", ".2%"),
    "worst worst_goal_miss": ("worst episode", ".2%"),
    "worst seconds": ("slowest fit, s", ".0f"),
}


def table(
    cases: Sequence[Case], only: tuple[str, ...], columns: tuple[str, ...], ledger: Ledger
) -> Table:
    wanted, columns = matching([case.name for case in cases], only), (*columns, "worst seconds")
    rows = []
    for case in (case for case in cases if case.name in wanted):
        results = case.results(ledger)
        rows.append([case.name, f"{case.transitions:,}", *(_cell(results, c) for c in columns)])
    return Table(["", "transitions", *(_COLUMNS[column][0] for column in columns)], rows)


def _cell(results: Sequence[Scores], column: str) -> str:
    measure = column.removeprefix("worst ")
    values = [each[measure] for each in results if measure in each]
    if not values:
        return ""
    return format(median(values) if measure == column else max(values), _COLUMNS[column][1])


_VIEWED = ("MassSpring", "Chain-m2d2", "Chain-m3d3", "RigidBody", "Docking")
_NONLINEAR = [
    Case(f"CCF-{name}-v0", transitions=5000)
    for name in ("Nonlinear-n2d2", "Nonlinear-n3d2", "Duffing")
]
_TROUBLES: list[dict[str, Any]] = [
    {"camera_noise": 5 / 255, "flicker": 0.1},
    {"process_noise": 0.1},
    {"distractors": 2},
    {"delay": 2},
]

IDENTIFICATION = [
    Case("CCF-Linear-n3d2-v0", seeds=10),
    *(
        Case(f"CCF-{name}-v0")
        for name in ("Linear-n4d1", "Linear-n2d2", "Linear-n2d3", "MassSpring")
    ),
    *_NONLINEAR,
]
CONTROL = [
    *(Case(f"CCF-{name}-v0", view) for name in _VIEWED for view in ({}, {"view": "position"})),
    *_NONLINEAR,
    Case("CCF-Chain-m2d1-v0"),
    Case("CCF-Unstable-n3d2-v0"),
    *(Case("CCF-Linear-n3d2-v0", options, 5000) for options in _TROUBLES),
    Case("CCF-Linear-n4d2-v0"),
    Case("CCF-Chain-m4d2-v0"),
]
GOALS = [
    Case(f"CCF-{name}-v0", {"task": "setpoint", **options})
    for name, options in (
        ("Linear-n3d2", {}),
        ("MassSpring", {"view": "position", "disturbance": 0.2}),
        ("Chain-m2d2", {}),
        ("Docking", {}),
    )
]
