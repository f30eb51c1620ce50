"""The inputs that drive a system while it is recorded."""

from dataclasses import dataclass
from typing import Any, Protocol

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_agents.data.arrays import Floats, as_bounds
from ccf_agents.limits import MAX_INPUTS, check_count


class Policy(Protocol):
    """Anything with Stable-Baselines3's `predict`."""

    def predict(
        self, obs: Any, /, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]: ...


@dataclass(frozen=True)
class Excitation:
    """Uniform inputs over `bounds`, or a policy's with uniform dither."""

    space: gym.spaces.Box | gym.spaces.Discrete[Any]
    bounds: tuple[Floats, Floats]
    policy: Policy | None
    dither: float

    @classmethod
    def for_space(
        cls,
        space: gym.Space[Any],
        bounds: tuple[ArrayLike, ArrayLike] | None,
        policy: Policy | None,
        dither: float,
    ) -> "Excitation":
        """Check a caller's choices against an env's action space."""
        floats = isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating)
        if not (floats or isinstance(space, gym.spaces.Discrete)):
            raise TypeError(f"the env's actions must be a Box of floats or Discrete, not {space}")
        assert isinstance(space, gym.spaces.Box | gym.spaces.Discrete)
        if policy is not None and not callable(getattr(policy, "predict", None)):
            raise TypeError(f"policy must have Stable-Baselines3's predict method: {policy!r:.60}")
        if not isinstance(dither, int | float | np.number) or not 0 <= dither <= 2:
            raise ValueError(f"dither must be from 0 to 2 times the input range, not {dither!r}")
        return cls(space, _bounds_within(space, bounds), policy, float(dither))

    @property
    def discrete(self) -> bool:
        return isinstance(self.space, gym.spaces.Discrete)

    @property
    def span(self) -> tuple[Floats, Floats]:
        """Values that are uniform over this range make every action equally likely."""
        low, high = self.bounds
        return (low - 0.5, high + 0.5) if self.discrete else (low, high)

    def for_one_env(self, actions: NDArray[Any]) -> Any:
        """The first of `act`'s actions, as its env takes it."""
        return int(actions[0]) if self.discrete else actions[0, ...].copy()

    def act(
        self, obs: Any, memory: Any, starts: NDArray[np.bool_], rng: np.random.Generator
    ) -> tuple[NDArray[Any], Any]:
        """Return actions (envs, *space.shape), one for each of `starts`, and the new memory."""
        low, high = self.span
        draw = rng.random((len(starts), len(low)))
        actions = low + (high - low) * draw
        if self.policy is not None:
            chosen, memory = self.policy.predict(
                obs, state=memory, episode_start=starts, deterministic=True
            )
            own = _checked(chosen, draw.shape)
            if self.discrete:
                actions = np.where(rng.random(draw.shape) < self.dither / 2, actions, own)
            else:
                actions = own + self.dither * (high - low) * (draw - 0.5)
        actions = np.round(actions) if self.discrete else actions
        actions = np.clip(actions, *self.bounds).astype(self.space.dtype)
        if hasattr(self.policy, "applied"):  # Or its filter would blame the frames for the dither.
            memory = self.policy.applied(memory, actions)  # type: ignore[union-attr]
        return actions.reshape(len(starts), *self.space.shape or ()), memory


def _bounds_within(
    space: gym.spaces.Box | gym.spaces.Discrete[Any], bounds: tuple[ArrayLike, ArrayLike] | None
) -> tuple[Floats, Floats]:
    if isinstance(space, gym.spaces.Discrete):
        if bounds is not None:
            raise ValueError(f"action_bounds is for a Box, and the env's actions are {space}")
        return as_bounds((space.start, space.start + space.n - 1), 1)
    inputs = check_count("the number of inputs", space.low.size, MAX_INPUTS)
    if bounds is None:
        # Some envs spell "unbounded" as the largest float32.
        if max(np.abs(space.low).max(), np.abs(space.high).max()) > np.float64(1e30):
            raise ValueError(
                f"the env's actions are unbounded, {space}; give action_bounds=(low, high) "
                "(--action-bounds LOW HIGH) to say how hard to drive it"
            )
        bounds = space.low, space.high
    low, high = as_bounds(bounds, inputs)
    if not all(space.contains(x.astype(space.dtype).reshape(space.shape)) for x in (low, high)):
        raise ValueError(f"action_bounds ({low}, {high}) must lie within the env's {space}")
    return low, high


def _checked(chosen: Any, shape: tuple[int, ...]) -> Floats:
    actions = np.asarray(chosen, dtype=np.float64)
    if actions.size != np.prod(shape) or not np.isfinite(actions).all():
        raise ValueError(f"the policy must return {shape[1]} finite inputs an env, not {chosen!r}")
    return actions.reshape(shape)
