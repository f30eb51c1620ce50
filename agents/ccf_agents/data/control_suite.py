"""dm_control's tasks as Gymnasium envs."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from ccf_agents.data.arrays import Floats
from ccf_agents.data.mujoco_camera import MujocoCamera, needing_opengl
from ccf_agents.data.shrinking import SIZE
from ccf_agents.extras import import_extra
from ccf_agents.limits import MAX_IMAGE_SIDE, check_count

PREFIX = "dm_control/"


def suite_spec(env_id: str) -> EnvSpec:
    """What `gymnasium.make` takes for "dm_control/DOMAIN-TASK", with or without "-v0"."""
    name = env_id.removeprefix(PREFIX).removesuffix("-v0")
    return EnvSpec(PREFIX + name, f"{__name__}:SuiteEnv", kwargs={"name": name})


class SuiteEnv(gym.Env[Floats, Any]):
    """Observes the task's own signals, end to end, and renders `size` by `size` pixels.

    Attributes:
        physics: dm_control's, whose model may be changed between episodes.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 25}  # noqa: RUF012

    def __init__(
        self, name: str, size: int = SIZE, camera: int | str = 0, render_mode: str | None = None
    ) -> None:
        self._env = _load(name)
        self.physics = self._env.physics
        self.dt = float(self._env.control_timestep())
        self.render_mode = render_mode
        limits = self._env.action_spec()
        low, high = (np.full(limits.shape, x, np.float32) for x in (limits.minimum, limits.maximum))
        self.action_space = gym.spaces.Box(low, high)
        signals = sum(int(np.prod(each.shape)) for each in self._env.observation_spec().values())
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (signals,), np.float64)
        self._size = check_count("size", size, MAX_IMAGE_SIDE)
        self._camera_id = _camera_id(self.physics.model, camera)
        self._camera: MujocoCamera | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.task.random.seed(self.np_random.integers(2**32))
        if self.physics.model.nhfield:  # A camera keeps the terrain, which may be new.
            self.close()
        return _signals(self._env.reset()), {}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        outcome = self._env.step(action)
        terminated = bool(outcome.last() and outcome.discount == 0)
        truncated = bool(outcome.last()) and not terminated
        return _signals(outcome), float(outcome.reward or 0), terminated, truncated, {}

    def render(self) -> NDArray[np.uint8]:
        if self._camera is None:
            self._camera = MujocoCamera(self.physics.model.ptr, self._size, self._camera_id)
        return self._camera.render(self.physics.data.ptr)

    def close(self) -> None:
        if self._camera is not None:
            self._camera.close()
        self._camera = None


def _load(name: str) -> Any:
    with needing_opengl():
        suite = import_extra("dm_control.suite", "mujoco")
    domain, _, task = name.partition("-")
    tasks = suite.TASKS_BY_DOMAIN
    if domain not in tasks:
        raise ValueError(
            f'dm_control has no domain {domain!r}; an id is like "{PREFIX}cartpole-swingup", '
            f"and the domains are {', '.join(tasks)}"
        )
    if task not in tasks[domain]:
        raise ValueError(
            f"dm_control's {domain} has no task {task!r}; it has {', '.join(tasks[domain])}"
        )
    return suite.load(domain, task)


def _camera_id(model: Any, camera: int | str) -> int:
    names = [model.id2name(index, "camera") for index in range(model.ncam)]
    if camera in names:
        return names.index(camera)
    if isinstance(camera, bool) or camera not in range(len(names)):
        raise ValueError(f"camera must be one of {dict(enumerate(names))}, not {camera!r}")
    return int(camera)


def _signals(outcome: Any) -> Floats:
    parts = [np.ravel(part) for part in outcome.observation.values()]
    return np.concatenate(parts, dtype=np.float64)
