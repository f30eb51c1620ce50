"""The vector env behind `gym.make_vec`: it simulates and draws the whole batch at once."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from ccf_gym import checks
from ccf_gym.arrays import Array, Frames
from ccf_gym.env import FRAMES_PER_SECOND
from ccf_gym.families import build
from ccf_gym.observer import Observation, Observer
from ccf_gym.simulation import Simulation

Flags = NDArray[np.bool_]


class CCFVectorEnv(VectorEnv[Observation, Any, Any]):
    """Copies of one `CCFEnv`. After `reset(seed=s)`, copy i follows a single env seeded s + i.

    The step after an episode's end resets that copy and ignores its action.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": FRAMES_PER_SECOND,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        family: str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **kwargs: Any,
    ) -> None:
        checks.integer("num_envs", num_envs, 1)
        checks.one_of("render_mode", render_mode, (None, "rgb_array"))
        world, self.options = build(family, kwargs)
        self.system, self.task, self.dt = world.system, world.task, world.dt
        self.num_envs, self.render_mode = num_envs, render_mode
        self.max_episode_steps = self.task.steps if max_episode_steps is None else max_episode_steps
        checks.integer("max_episode_steps", self.max_episode_steps, 1)
        self._simulation = Simulation(world, self.options, num_envs)
        self._observer = Observer(world, self.options)
        self._rngs: dict[int, np.random.Generator] = {}
        self._ended = np.zeros(num_envs, dtype=np.bool_)
        self.single_action_space = gym.spaces.Box(-1, 1, (self.system.inputs,), np.float32)
        self.single_observation_space = self._observer.space()
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Observation, dict[str, Any]]:
        """Start every copy; `options={"state": z}` takes one state for all, or one for each."""
        shape = (self.num_envs, self.system.size)
        starts = self._simulation.requested_starts(options, shape, shape[1:])
        for i, own_seed in enumerate(self._seeds(seed)):
            if own_seed is not None or i not in self._rngs:
                self._rngs[i] = np_random(own_seed)[0]
            start = None if starts is None else np.broadcast_to(starts, shape)[i]
            self._simulation.reset(i, self._rngs[i], start)
        self._ended[:] = False
        return self._report()

    def step(self, actions: ArrayLike) -> tuple[Observation, Array, Flags, Flags, dict[str, Any]]:
        self._require_started("step")
        shape = (self.num_envs, self.system.inputs)
        rewards, terminated = self._simulation.step(checks.finite_array("actions", actions, shape))
        for i in np.flatnonzero(self._ended).tolist():
            self._simulation.reset(i, self._rngs[i])
        rewards[self._ended], terminated[self._ended] = 0.0, False
        truncated = self._simulation.episodes.times >= self.max_episode_steps
        self._ended = terminated | truncated
        obs, info = self._report()
        return obs, rewards, terminated, truncated, info

    def render(self) -> tuple[Frames, ...] | None:
        if self.render_mode is None:
            return None
        self._require_started("render")
        return tuple(self._observer.render(self._simulation.episodes))

    def _seeds(self, seed: int | Sequence[int | None] | None) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if isinstance(seed, int | Integral):
            return range(int(seed), int(seed) + self.num_envs)
        if len(seed) != self.num_envs:
            raise ValueError(f"seed must be one integer or {self.num_envs} of them; got {seed!r}")
        return seed

    def _report(self) -> tuple[Observation, dict[str, Any]]:
        info = self._simulation.info()
        masks = {f"_{key}": np.ones(self.num_envs, dtype=np.bool_) for key in info}
        return self._observer.observe(self._simulation.episodes), {**info, **masks}

    def _require_started(self, method: str) -> None:
        if len(self._rngs) < self.num_envs:
            raise ResetNeeded(f"Call reset() before {method}()")
