"""Step an env or a vector env, and yield what was seen, one episode after another."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from ccf_agents.data.arrays import Floats, as_observations
from ccf_agents.data.excitation import Excitation

Infos = Mapping[str, Any] | Sequence[Mapping[str, Any]]

_READ = ("final_obs", "final_info", "observation")


class Sample(NamedTuple):
    """An observation and the step that led to it; `action` is None at an episode's start."""

    observation: NDArray[Any]
    state: Floats | None
    action: NDArray[Any] | None = None
    reward: float = 0.0
    terminated: bool = False


def step_env(
    env: gym.Env[Any, Any],
    excitation: Excitation,
    *,
    steps: int,
    seed: int,
    episode_steps: int | None,
    first_episode: int = 0,
) -> Iterator[Sample]:
    """Yield `steps` transitions. Each episode has its own seeds, so a run can resume at any."""
    for episode in count(first_episode):
        if steps == 0:
            return
        rng = np.random.default_rng([seed, episode])
        obs, info = env.reset(seed=_env_seed(rng))
        yield Sample(_observation(_seen(obs)), _state(info.get("state")))
        memory = None
        for step in range(min(steps, episode_steps or steps)):
            actions, memory = excitation.act(obs, memory, np.array([step == 0]), rng)
            obs, reward, terminated, truncated, info = env.step(excitation.for_one_env(actions))
            seen = _observation(_seen(obs)), _state(info.get("state"))
            yield Sample(*seen, actions[0].ravel(), np.asarray(reward).item(), bool(terminated))
            steps -= 1
            if terminated or truncated:
                break


def step_vector_env(
    env: VectorEnv[Any, Any, Any],
    excitation: Excitation,
    *,
    steps: int,
    seed: int,
    episode_steps: int | None,
) -> Iterator[Sample]:
    """Yield `steps` transitions, resetting all envs together every `episode_steps`."""
    rng = np.random.default_rng(seed)
    while steps:
        batch = _Batch(env, _env_seed(rng))
        for _ in range(episode_steps or steps):
            actions, batch.memory = excitation.act(batch.obs, batch.memory, batch.starts, rng)
            steps -= batch.step(actions, steps)
            yield from batch.take_finished()
            if steps == 0:
                break
        for index in range(env.num_envs):
            batch.finish(index)
        yield from batch.take_finished()


class _Batch:
    """The episodes under way in a vector env, under any of Gymnasium's autoreset modes."""

    def __init__(self, env: VectorEnv[Any, Any, Any], seed: int) -> None:
        self.env = env
        self.mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.obs, info = env.reset(seed=seed)
        self.memory: Any = None
        self.starts = np.ones(env.num_envs, dtype=bool)
        self.running = [[_row(self.obs, info, index)] for index in range(env.num_envs)]
        self.finished: list[Sample] = []

    def step(self, actions: NDArray[Any], wanted: int) -> int:
        """Step every env, keep at most `wanted` transitions, and return how many were kept."""
        self.obs, rewards, terminated, truncated, info = self.env.step(actions.copy())
        ended = np.logical_or(terminated, truncated)
        # Under NEXT_STEP, an env whose episode ended spends this step on its reset.
        moved = [index for index, samples in enumerate(self.running) if samples][:wanted]
        for index in moved:
            seen = self._result(info, index, ended[index])
            step = actions[index].ravel(), float(rewards[index]), bool(terminated[index])
            self.running[index].append(Sample(seen.observation, seen.state, *step))
        self.starts = np.array([not samples for samples in self.running])
        for index in np.flatnonzero(ended).tolist():
            self.finish(index)
        if self.mode is not AutoresetMode.NEXT_STEP:
            self.starts = ended
        if self.mode is AutoresetMode.DISABLED and ended.any():
            self.obs, info = self.env.reset(options={"reset_mask": ended.copy()})
        for index in np.flatnonzero(self.starts).tolist():
            self.running[index] = [_row(self.obs, info, index)]
        return len(moved)

    def finish(self, index: int) -> None:
        if len(self.running[index]) > 1:
            self.finished += self.running[index]
        self.running[index] = []

    def take_finished(self) -> list[Sample]:
        finished, self.finished = self.finished, []
        return finished

    def _result(self, info: Infos, index: int, ended: bool) -> Sample:
        if ended and self.mode is AutoresetMode.SAME_STEP:  # self.obs shows the next episode.
            own = _own(info, index)
            state = own.get("final_info", {}).get("state")
            return Sample(_observation(_seen(own["final_obs"])), _state(state))
        return _row(self.obs, info, index)


def _env_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _row(obs: Any, info: Infos, index: int) -> Sample:
    return Sample(_observation(_seen(obs)[index]), _state(_own(info, index).get("state")))


def _seen(obs: Any) -> Any:
    return obs["observation"] if isinstance(obs, Mapping) else obs


def _observation(obs: Any) -> NDArray[Any]:
    """Copies, because an env may write its next observation into the same buffer."""
    return np.asarray(as_observations(np.array(obs)[None])[0])


def _own(info: Infos, index: int) -> Mapping[str, Any]:
    """Return one env's info: from a list, as under `DictInfoToList`, or from masked arrays."""
    if not isinstance(info, Mapping):
        return info[index]
    return {
        key: _own(value, index) if isinstance(value, Mapping) else value[index]
        for key, value in info.items()
        if key in _READ or (key == "state" and isinstance(value, np.ndarray))
        if f"_{key}" not in info or info[f"_{key}"][index]
    }


def _state(value: Any) -> Floats | None:
    """Other people's envs may keep anything under "state": take it only if it is numbers."""
    try:
        state = np.array(value, dtype=np.float64).ravel()
    except (TypeError, ValueError):
        return None
    return state if state.size and np.isfinite(state).all() else None
