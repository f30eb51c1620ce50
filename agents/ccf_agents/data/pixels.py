"""Observe any Gymnasium env through the pictures that it renders."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import ccf_gym  # noqa: F401  (registers our ids)
from ccf_agents.data.control_suite import PREFIX, suite_spec
from ccf_agents.data.mujoco_camera import free_buffers, render_small
from ccf_agents.data.shrinking import SIZE, shrink
from ccf_agents.data.step_length import step_seconds
from ccf_agents.limits import MAX_HORIZON, MAX_IMAGE_SIDE, check_count

Picture = NDArray[np.uint8]


def pixel_env(
    env_id: str, action_repeat: int = 1, *, size: int = SIZE, **kwargs: Any
) -> gym.Env[Picture, Any]:
    """Make an env whose observations are its own pictures, shrunk.

    Args:
        env_id: Any Gymnasium id whose env renders "rgb_array", or a dm_control task such as
            "dm_control/cartpole-swingup".
        action_repeat: Holds each action for this many of the env's steps. Their rewards add
            up, and the result's `dt` is that many times the env's.
        size: The longer side of the observations, in pixels. `render()` stays at full size,
            except that dm_control renders at this one.
        kwargs: Passed to `gymnasium.make`. dm_control takes `camera`, a number or a name.
    """
    check_count("action_repeat", action_repeat, MAX_HORIZON)
    check_count("size", size, MAX_IMAGE_SIDE)
    if kwargs.setdefault("render_mode", "rgb_array") != "rgb_array":
        raise ValueError(f'pixel_env needs render_mode "rgb_array", not {kwargs["render_mode"]!r}')
    if str(env_id).startswith(PREFIX):
        kwargs["size"] = size
    env = make_or_explain(env_id, **kwargs)
    try:
        with without_display():
            return Pixels(env, action_repeat, size)
    except BaseException:
        env.close()
        raise


def make_or_explain(env_id: str, **kwargs: Any) -> gym.Env[Any, Any]:
    """Like `gymnasium.make`, but an id that cannot be made is a ValueError."""
    if not isinstance(env_id, str):
        raise TypeError(f'env_id must be an id such as "Pendulum-v1", not {env_id!r:.60}')
    try:
        return gym.make(suite_spec(env_id) if env_id.startswith(PREFIX) else env_id, **kwargs)
    except (gym.error.Error, ImportError) as error:
        raise ValueError(f"cannot make {env_id}: {error}") from error
    except TypeError as error:  # Gymnasium appends every argument to the env's own message.
        reason = str(error).partition(" was raised from the environment creator")[0]
        raise TypeError(f"cannot make {env_id}: {reason}") from error


@contextmanager
def without_display() -> Iterator[None]:
    """Where there is no screen, keep SDL from searching for one and complaining."""
    chosen = {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"} & set(os.environ)
    if chosen or not sys.platform.startswith("linux"):
        yield
        return
    os.environ["SDL_VIDEODRIVER"] = "dummy"
    try:
        yield
    finally:
        del os.environ["SDL_VIDEODRIVER"]


class Pixels(gym.Wrapper[Picture, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Repeats each action, then observes what the env renders."""

    def __init__(self, env: gym.Env[Any, Any], action_repeat: int, size: int) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, action_repeat=action_repeat, size=size)
        gym.Wrapper.__init__(self, env)
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise ValueError(f'{env.unwrapped} draws no pictures: it has no "rgb_array" mode')
        self._repeat, self._size, self._closed = action_repeat, size, False
        env.reset()  # Only a picture tells its own shape.
        self.observation_space = gym.spaces.Box(0, 255, self._observe().shape, np.uint8)

    @property
    def dt(self) -> float | None:
        """Seconds a step, if the env says how long its own are."""
        dt = step_seconds(self.env)
        return None if dt is None else dt * self._repeat

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Picture, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        return self._observe(), info

    def step(self, action: Any) -> tuple[Picture, SupportsFloat, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._repeat):
            _, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return self._observe(), total, bool(terminated), bool(truncated), info

    def close(self) -> None:
        if not self._closed:
            free_buffers(self.env)
        self._closed = True
        super().close()

    def _observe(self) -> Picture:
        picture = render_small(self.env, 2 * self._size)
        if not (isinstance(picture, np.ndarray) and picture.ndim == 3 and picture.dtype == "u1"):
            raise ValueError(
                f"{self.env.unwrapped} must render uint8 (height, width, 3), not {picture!r:.60}"
            )
        return shrink(picture, self._size)
