"""How many seconds one step of a wrapped env takes."""

import math
from numbers import Real
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

# Where Gymnasium's RepeatAction, its MaxAndSkipObservation and Stable-Baselines3's MaxAndSkipEnv
# keep the number of inner steps that they take.
_REPEATS = ("num_repeats", "_skip")


def step_seconds(env: gym.Env[Any, Any] | VectorEnv[Any, Any, Any]) -> float | None:
    """The outermost `dt`, times the repeats of the wrappers around it. None if it is unknown."""
    if isinstance(env, VectorEnv):
        return _of_vector(env.unwrapped)
    if hasattr(env, "dt") or not isinstance(env, gym.Wrapper):
        return _seconds(getattr(env, "dt", None))
    inner = step_seconds(env.env)
    return inner and inner * math.prod(int(getattr(env, name, 1)) for name in _REPEATS)


def _of_vector(env: Any) -> float | None:
    if hasattr(env, "dt") or not hasattr(env, "call"):
        return _seconds(getattr(env, "dt", None))
    if hasattr(env, "envs"):
        return step_seconds(env.envs[0])
    # Worker processes do not tell the order of their wrappers, and asking one for an attribute
    # that it lacks would end it.
    known, *repeats = (env.call("has_wrapper_attr", name)[0] for name in ("dt", *_REPEATS))
    return _seconds(env.call("dt")[0]) if known and not any(repeats) else None


def _seconds(dt: object) -> float | None:
    return float(dt) if isinstance(dt, Real) and 0 < float(dt) < math.inf else None
