"""An env of the sweep: how to make it, what is known of it, and who is its oracle."""

import hashlib
from dataclasses import dataclass, field
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv

from ccf_agents.data.excitation import Policy
from ccf_agents.data.pixels import make_or_explain
from ccf_benchmarks.oracle import Oracle, ccf_env
from ccf_benchmarks.pendulum_optimum import PendulumOptimum
from ccf_benchmarks.sweep.quick_pendulum import QuickPendulum
from ccf_gym.systems import LinearSystem

PENDULUM = "Pendulum-v1"

Sight = Literal["pixels", "state"]


@dataclass(frozen=True)
class World:
    """One of our ids with its options, or Pendulum-v1: the envs whose optimum is known."""

    id: str
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.id, str) and (self.id == PENDULUM or self.id.startswith("CCF-"))):
            raise ValueError(
                f"an env must have an oracle: an id from `ccf envs` or {PENDULUM}, not {self.id!r}"
            )
        if self.id == PENDULUM and self.options:
            raise ValueError(f"{PENDULUM} takes no options, not {self.options}")
        if "obs_type" in self.options:
            raise ValueError("obs_type is not an option here: each agent has its own")

    @property
    def label(self) -> str:
        return " ".join([self.id, *(f"{k}={v}" for k, v in sorted(self.options.items()))])

    @property
    def shows_state(self) -> bool:
        """Whether one frame shows the whole state."""
        return self.id != PENDULUM and self.options.get("view", "state") == "state"

    def make(self, sight: Sight = "pixels") -> gym.Env[Any, Any]:
        if self.id == PENDULUM:
            return QuickPendulum() if sight == "pixels" else gym.make(PENDULUM)
        return make_or_explain(self.id, **self._arguments(sight))

    def make_batch(self, count: int, sight: Sight = "pixels") -> VectorEnv[Any, Any, Any]:
        """After `reset(seed=s)`, copy i follows a single env seeded s + i."""
        if self.id == PENDULUM:
            return SyncVectorEnv([lambda: self.make(sight)] * count)
        return gym.make_vec(self.id, count, **self._arguments(sight))

    def oracle(self, env: gym.Env[Any, Any]) -> Policy:
        return PendulumOptimum(env) if self.id == PENDULUM else Oracle(env)

    def fit_arguments(self) -> dict[str, Any]:
        """What a model-based agent is told of the plant: its order and its kind."""
        if self.id == PENDULUM:
            return {"order": 2, "dynamics": "nonlinear", "view": "position", "periodic": True}
        plant = ccf_env(self.make("state"))
        orders = list(plant.system.orders)
        return {
            "order": orders[0] if len(set(orders)) == 1 else orders,
            "dynamics": "linear" if isinstance(plant.system, LinearSystem) else "nonlinear",
            "view": self.options.get("view", "state"),
        }

    def fingerprint(self) -> str:
        """A digest of a few steps' frames and rewards, coarse enough to hold across machines."""
        with self.make() as env:
            env.reset(seed=0)
            seen = []
            for action in np.random.default_rng(0).uniform(-1, 1, (4, *env.action_space.shape)):  # type: ignore[misc]
                obs, reward, *_ = env.step(action.astype(np.float32))
                frame = obs["observation"] if isinstance(obs, dict) else obs
                seen.append(f"{float(reward):.3g} {frame.mean():.1f} {frame.std():.1f}")
        return hashlib.sha256(repr(seen).encode()).hexdigest()[:12]

    def _arguments(self, sight: Sight) -> dict[str, Any]:
        if sight == "pixels":
            return self.options
        of_camera = ("view", "camera_noise", "flicker", "distractors")
        kept = {key: value for key, value in self.options.items() if key not in of_camera}
        return {**kept, "obs_type": "state"}
