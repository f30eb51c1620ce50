"""The Gymnasium env behind every id."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike, NDArray

from ccf_gym import checks
from ccf_gym.arrays import Array, Frames
from ccf_gym.families import build
from ccf_gym.observer import Observation, Observer
from ccf_gym.options import RENDER_MODES, Options
from ccf_gym.simulation import Episodes, Simulation
from ccf_gym.window import WINDOW_SIZE, Window

FRAMES_PER_SECOND = 10


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An env's whole state: the plant's, delayed inputs, the goal, and all sources of chance."""

    episodes: Episodes
    rng: np.random.Generator
    options: Options


class CCFEnv(gym.Env[Observation, NDArray[np.float32]]):
    """A plant in canonical form, or a mechanism, seen through pictures. Build it with `gym.make`.

    Action: float32 in [-1, 1], one per chain or motor. Values outside are clipped.

    Observation: a uint8 frame (`obs_type="pixels"`), or a float32 vector (`"mixed"`, `"state"`).
    With `task="setpoint"` or `"reference"` it is `{"observation": ..., "goal": ...}`.

    Reward: -(z - goal)'Q(z - goal) - u'Ru, for the state z before the step and the input u that
    reaches the plant in it, which under `delay` is an earlier action. A mechanism's is from 0 to 1.

    Episode end: the id's time limit truncates it. It terminates when the state's cost passes
    `task.limit`, and that step's reward is lowered by `task.penalty`.

    Info: `state`, the true canonical state; `physical_state` and `goal` where there are any.

    The keyword arguments are the fields of `Options` and the family's own parameters.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}  # noqa: RUF012

    def __init__(self, family: str, render_mode: str | None = None, **kwargs: Any) -> None:
        checks.one_of("render_mode", render_mode, (None, *RENDER_MODES))
        world, self.options = build(family, kwargs)
        self.system, self.task, self.dt = world.system, world.task, world.dt
        self.view = self.options.view
        self.render_mode = render_mode
        self._simulation = Simulation(world, self.options, batch=1)
        size = max(self.options.render_size, WINDOW_SIZE if render_mode == "human" else 0)
        self._observer = Observer(world, replace(self.options, render_size=size))
        self._window = Window(FRAMES_PER_SECOND)
        self._started = False
        self.action_space = gym.spaces.Box(-1, 1, (self.system.inputs,), np.float32)
        self.observation_space = self._observer.space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start an episode; `options={"state": z}` starts it at the canonical state z."""
        start = self._simulation.requested_starts(options, (self.system.size,))
        super().reset(seed=seed)
        self._simulation.reset(0, self.np_random, start)
        self._started = True
        return self._report()

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        self._require_started("step")
        actions = checks.finite_array("action", action, (self.system.inputs,))[None]
        rewards, lost = self._simulation.step(actions)
        obs, info = self._report()
        return obs, float(rewards[0]), bool(lost[0]), False, info

    def render(self) -> Frames | None:
        if self.render_mode is None:
            gym.logger.warn("render() draws nothing unless gym.make is given a render_mode")
            return None
        self._require_started("render")
        frame: Frames = self._observer.render(self._simulation.episodes)[0]
        if self.render_mode == "rgb_array":
            return frame
        self._window.show(frame, title=self.spec.id if self.spec else "ccf-gym")
        return None

    def close(self) -> None:
        self._window.close()

    @property
    def state(self) -> Array:
        """The (size,) true canonical state."""
        return np.array(self._simulation.episodes.states[0])

    @property
    def goal(self) -> Array:
        """The (size,) canonical state that the next step's cost is measured from."""
        return np.array(self._simulation.episodes.current_goals()[0])

    @property
    def pending_inputs(self) -> Array:
        """The (delay, inputs) actions that have yet to reach the plant, oldest first."""
        return np.array(self._simulation.episodes.pending[0])

    def future_goals(self, steps: int) -> Array:
        """The (steps, size) goals of this step and those after it, also past the time limit."""
        checks.integer("steps", steps, 0)
        episodes = self._simulation.episodes
        times = episodes.times[0] + np.arange(steps)
        return np.array(episodes.goals[0, times % episodes.goals.shape[1]])

    def observation_of(self, state: ArrayLike) -> NDArray[Any]:
        """How a (size,) canonical state looks to a faultless camera: a goal frame, for example."""
        states = checks.finite_array("state", state, (self.system.size,))[None]
        return np.asarray(self._observer.show(states)[0])

    def get_state(self) -> Snapshot:
        """A copy of all that the future depends on, for `set_state`."""
        self._require_started("get_state")
        return deepcopy(Snapshot(self._simulation.episodes, self.np_random, self.options))

    def set_state(self, snapshot: Snapshot) -> None:
        """Go back to a snapshot. Wrappers, such as the time limit, keep their own counts."""
        if not isinstance(snapshot, Snapshot):
            raise TypeError(
                f"set_state takes what get_state returned; got {type(snapshot).__name__}. "
                "To set the plant's state alone, use reset(options={'state': ...})."
            )
        own, given = self._simulation.episodes, snapshot.episodes
        same_plant = (own.states.shape, own.pending.shape) == (
            given.states.shape,
            given.pending.shape,
        )
        if not same_plant or repr(snapshot.options) != repr(self.options):
            raise ValueError(
                f"snapshot must come from an env like this one, of {self.system.size} states and "
                f"{self.options}; got {given.states.shape[1]} states and {snapshot.options}"
            )
        self._simulation.episodes, self.np_random = deepcopy((given, snapshot.rng))
        self._started = True

    def _report(self) -> tuple[Observation, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        batch = self._observer.observe(self._simulation.episodes)
        obs = {key: seen[0] for key, seen in batch.items()} if isinstance(batch, dict) else batch[0]
        return obs, {key: values[0] for key, values in self._simulation.info().items()}

    def _require_started(self, method: str) -> None:
        if not self._started:
            raise ResetNeeded(f"Call reset() before {method}()")
