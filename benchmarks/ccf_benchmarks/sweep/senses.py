"""What a model-free agent is shown: one array, with goals and past frames on its last axis."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Senses:
    frames: int = 1

    def __call__(self, obs: Any, before: NDArray[Any] | None) -> NDArray[Any]:
        """The stacks after a batch of observations. An episode's first frame fills its stack."""
        parts = [obs["observation"], obs["goal"]] if isinstance(obs, dict) else [obs]
        if before is None or self.frames == 1:
            return np.concatenate(parts * self.frames, axis=-1)
        return np.concatenate([before[..., before.shape[-1] // self.frames :], *parts], axis=-1)


class Sensed(gym.ObservationWrapper[NDArray[Any], Any, Any]):
    """An env seen through `Senses`."""

    def __init__(self, env: gym.Env[Any, Any], senses: Senses) -> None:
        super().__init__(env)
        self._senses = senses
        self._stack: NDArray[Any] | None = None
        example = self.reset(seed=0)[0]
        # As uint8 from 0 to 255, Stable-Baselines3 would transpose and rescale every picture.
        low, high = (0, 254) if example.dtype == np.uint8 else (-np.inf, np.inf)
        self.observation_space = gym.spaces.Box(low, high, example.shape, example.dtype.type)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        self._stack = None
        return super().reset(seed=seed, options=options)

    def observation(self, obs: Any) -> NDArray[Any]:
        batch = {key: obs[key][None] for key in obs} if isinstance(obs, dict) else obs[None]
        self._stack = self._senses(batch, self._stack)
        return np.asarray(self._stack[0])
