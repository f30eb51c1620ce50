"""Envs from a user's own plant. They take every option that the built-in ids take."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike

from ccf_gym import checks
from ccf_gym.arrays import Array
from ccf_gym.registry import ENTRY_POINT, VECTOR_ENTRY_POINT
from ccf_gym.task import EPISODE_STEPS


def from_matrices(
    A: ArrayLike,
    B: ArrayLike,
    *,
    dt: float | None = None,
    continuous: bool = False,
    Q: ArrayLike | None = None,
    R: ArrayLike | None = None,
    start: ArrayLike | None = None,
    **options: Any,
) -> gym.Env[Any, Any]:
    """An env of the controllable plant x' = A x + B u, converted to Luenberger's canonical form.

    `info["physical_state"]` is x, and `info["state"]` the canonical state.

    Args:
        A: (size, size).
        B: (size, inputs), scaled so that inputs in [-1, 1] span the actuators' range.
        dt: Seconds per step.
        continuous: Read the pair as dx/dt = A x + B u, and sample it exactly every `dt`.
        Q: The cost x'Qx, as a matrix, its diagonal or a number. By default, the mean square of
            x over its spread at the start.
        R: The cost u'Ru, likewise. By default 0.01.
        start: Episodes start uniformly within ±start in each coordinate of x. By default they
            start where 15 random inputs would take the plant.
        options: Any common option, `render_mode` or `max_episode_steps`.
    """
    arrays = _as_lists(A=A, B=B, Q=Q, R=R, start=start)
    return _make("Matrices", {"dt": dt, "continuous": continuous, **arrays}, options)


def from_functions(
    drift: Callable[[Array], ArrayLike],
    gain: Callable[[Array], ArrayLike],
    orders: Sequence[int],
    *,
    dt: float | None = None,
    Q: ArrayLike | None = None,
    R: ArrayLike | None = None,
    start: ArrayLike | None = None,
    **options: Any,
) -> gym.Env[Any, Any]:
    """An env whose chain i ends in z' = drift(z)[i] + gain(z)[i] u[i].

    `drift` and `gain` take one state, of sum(orders) values chain after chain, and return one
    value per chain. The other arguments are those of `from_matrices`, with z in place of x.
    """
    plant = {"drift": drift, "gain": gain, "orders": orders, "dt": dt}
    return _make("Functions", {**plant, **_as_lists(Q=Q, R=R, start=start)}, options)


def _as_lists(**arrays: ArrayLike | None) -> dict[str, Any]:
    """Lists, because arrays among an env's arguments break `spec.to_json()`."""
    return {
        name: None if value is None else checks.finite_array(name, value).tolist()
        for name, value in arrays.items()
    }


def _make(name: str, plant: dict[str, Any], options: dict[str, Any]) -> gym.Env[Any, Any]:
    spec = EnvSpec(
        f"CCF-{name}-v0",
        entry_point=ENTRY_POINT,
        vector_entry_point=VECTOR_ENTRY_POINT,
        max_episode_steps=options.pop("max_episode_steps", EPISODE_STEPS),
        kwargs={"family": name.lower(), **plant},
    )
    return gym.make(spec, **options)
