"""Short simulations that measure a plant whose behaviour has no closed form."""

from collections.abc import Callable

import numpy as np

from ccf_gym.arrays import Array
from ccf_gym.systems.base import System


def roll_out(
    system: System, starts: Array, policy: Callable[[Array], Array], steps: int
) -> tuple[Array, Array]:
    """(batch, steps + 1, size) states and (batch, steps, inputs) actions, clipped to [-1, 1]."""
    states, actions = [starts], []
    for _ in range(steps):
        actions.append(np.clip(policy(states[-1]), -1, 1))
        states.append(system.step(states[-1], actions[-1]))
    return np.stack(states, axis=1), np.stack(actions, axis=1)


def excite(
    system: System, episodes: int, steps: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Episodes of uniform random inputs from the zero state."""
    starts = np.zeros((episodes, system.size))
    return roll_out(system, starts, lambda _: rng.uniform(-1, 1, (episodes, system.inputs)), steps)


def second_moment(states: Array) -> Array:
    flat = states.reshape(-1, states.shape[-1])
    return flat.T @ flat / len(flat)


def measured_covariance(system: System, steps: int, remedy: str) -> Array:
    """The second moment of the state after `steps` uniform random inputs from zero."""
    with np.errstate(over="ignore", invalid="ignore"):
        states, _ = excite(system, 64, steps, np.random.default_rng(0))
    if not np.abs(states).max() < 1e12:
        raise ValueError(f"The plant diverges within {steps} steps of random inputs. {remedy}.")
    return second_moment(states[:, -steps // 5 :])


def unexplained_share(system: System, states: Array, actions: Array) -> float:
    """The share of the input rows' variance that the best affine model of these episodes leaves."""
    regressors = np.concatenate([states[:, :-1], actions, np.ones_like(actions[..., :1])], axis=-1)
    regressors = regressors.reshape(-1, regressors.shape[-1])
    targets = states[:, 1:, system.input_rows].reshape(-1, system.inputs)
    residuals = targets - regressors @ np.linalg.lstsq(regressors, targets)[0]
    return float(np.mean(residuals.var(axis=0) / targets.var(axis=0)))
