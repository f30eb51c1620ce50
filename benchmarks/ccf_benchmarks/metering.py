"""An env as a learner may have it: so many steps, and no truth."""

from time import process_time
from typing import Any, SupportsFloat

import gymnasium as gym


class Metered(gym.Wrapper[Any, Any, Any, Any]):
    """Refuses steps past the budget, keeps the truth out of `info`, and counts what is used."""

    def __init__(self, env: gym.Env[Any, Any], budget: int) -> None:
        super().__init__(env)
        self._budget, self.steps, self.resets = budget, 0, 0
        self.seconds = 0.0  # of CPU time inside the env

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.resets += 1
        started = process_time()
        obs, _ = self.env.reset(seed=seed, options=options)
        self.seconds += process_time() - started
        return obs, {}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self.steps += 1
        if self.steps > self._budget:
            raise ValueError(f"the agent took more than its budget of {self._budget:,} steps")
        started = process_time()
        obs, reward, terminated, truncated, _ = self.env.step(action)
        self.seconds += process_time() - started
        return obs, reward, terminated, truncated, {}
