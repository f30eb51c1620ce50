"""One call of `learn`, and what every table records of it."""

import warnings
from time import process_time
from typing import Any

import gymnasium as gym

from ccf_agents import Rollouts, learn
from ccf_benchmarks.ledger import Scores
from ccf_benchmarks.metering import Metered

TRANSITIONS = 2000


def learn_from_env(env: gym.Env[Any, Any], steps: int, **keywords: Any) -> tuple[Any, Scores]:
    """The seconds leave out those of the env, as a fit's leave out collecting."""
    metered = Metered(env, steps)
    learned, scores = _timed(metered, steps=steps, **keywords)
    scores["seconds"] -= metered.seconds
    return learned, scores | {"transitions": metered.steps, "resets": metered.resets}


def learn_from_rollouts(rollouts: Rollouts, seed: int) -> tuple[Any, Scores]:
    learned, scores = _timed(rollouts, seed=seed)
    return learned, scores | {"transitions": len(rollouts.actions), "resets": len(rollouts)}


def _timed(source: gym.Env[Any, Any] | Rollouts, **keywords: Any) -> tuple[Any, Scores]:
    started = process_time()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        learned = learn(source, **keywords)
    model = learned.model
    return learned, {
        "seconds": process_time() - started,
        "orders": [int(order) for order in model.orders],
        "view": model.view,
        "linear": bool(model.is_linear),
        "angles": bool(model.angles.any()),
        "delay": int(model.delay),
        "trustworthy": bool(learned.report.trustworthy),
    }
