"""The loop that advances a batch of episodes. The single env runs a batch of one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ccf_gym import checks
from ccf_gym.arrays import Array
from ccf_gym.goals import draw_goals, goal_period
from ccf_gym.options import Options
from ccf_gym.scenes import distractors
from ccf_gym.world import World

STATE_BOUND = 1e6  # in spreads; a state that would pass it stays where it is, and is lost


@dataclass(eq=False)
class Episodes:
    """All that changes while a batch of episodes runs. The first axis is the batch."""

    states: Array  # (batch, size)
    pending: Array  # (batch, delay, inputs), oldest first
    goals: Array  # (batch, period, size)
    paths: Array  # (batch, distractors, 2, 2)
    times: NDArray[np.intp]  # (batch,) steps since the reset
    process_rngs: dict[int, np.random.Generator]  # by place in the batch; only when in use
    camera_rngs: dict[int, np.random.Generator]

    def current_goals(self) -> Array:
        if self.goals.shape[1] == 1:
            return self.goals[:, 0]
        return np.asarray(self.goals[np.arange(len(self.goals)), self.times % self.goals.shape[1]])


class Simulation:
    def __init__(self, world: World, options: Options, batch: int) -> None:
        self.world, self.options = world, options
        size, inputs = world.system.size, world.system.inputs
        self.bound = STATE_BOUND * world.task.spread
        self._disturbance = checks.finite_array("disturbance", options.disturbance, (), (inputs,))
        self.episodes = Episodes(
            states=np.zeros((batch, size)),
            pending=np.zeros((batch, options.delay, inputs)),
            goals=np.zeros((batch, goal_period(options.task), size)),
            paths=np.zeros((batch, options.distractors, 2, 2)),
            times=np.zeros(batch, dtype=np.intp),
            process_rngs={},
            camera_rngs={},
        )

    def requested_starts(self, options: object, *shapes: tuple[int, ...]) -> Array | None:
        """The states that `reset(options=...)` asks for, if any."""
        if options is None:
            return None
        if not isinstance(options, dict):
            raise TypeError(f"options must be a dict such as {{'state': ...}}; got {options!r}")
        for key in options:
            checks.one_of("a reset option", key, ["state"])
        if "state" not in options:
            return None
        states = checks.finite_array("options['state']", options["state"], *shapes)
        if (np.abs(states) > self.bound).any():
            raise ValueError(f"options['state'] must lie within ±{self.bound}; got {states}")
        return states

    def reset(self, i: int, rng: np.random.Generator, state: Array | None = None) -> None:
        """Start episode i anew.

        Every source of chance has a stream of its own, so that a seed gives the same start,
        goal and noise whichever other options are on.
        """
        system, task = self.world.system, self.world.task
        options, episodes = self.options, self.episodes
        drawn = task.draw_start(rng)
        goal, process, camera, clutter = rng.integers(2**63, size=4)
        episodes.states[i] = drawn if state is None else state
        episodes.pending[i] = 0
        episodes.times[i] = 0
        stream = np.random.default_rng
        if options.task != "regulation":
            episodes.goals[i] = draw_goals(options.task, system, task.spread, stream(goal))
        if options.process_noise:
            episodes.process_rngs[i] = stream(process)
        if options.camera_noise or options.flicker:
            episodes.camera_rngs[i] = stream(camera)
        if options.distractors:
            episodes.paths[i] = distractors.draw_paths(options.distractors, stream(clutter))

    def step(self, actions: Array) -> tuple[Array, NDArray[np.bool_]]:
        """Advance by (batch, inputs) actions. Returns the rewards and which episodes are lost."""
        task, episodes = self.world.task, self.episodes
        applied = self._through_queue(np.minimum(np.maximum(actions, -1.0), 1.0))
        costs = task.cost(episodes.states - episodes.current_goals(), applied)
        episodes.times += 1
        lost = self._move_to(self._successors(applied))
        if np.count_nonzero(lost):
            costs[lost] += task.penalty
        return -costs, lost

    def info(self) -> dict[str, Array]:
        states, to_physical = self.episodes.states, self.world.to_physical
        info = {"state": states.copy()}
        if to_physical is not None:
            info["physical_state"] = states @ to_physical.T
        if self.options.task != "regulation":
            info["goal"] = self.episodes.current_goals().copy()
        return info

    def _through_queue(self, actions: Array) -> Array:
        if not self.options.delay:
            return actions
        queue = np.concatenate([self.episodes.pending, actions[:, None]], axis=1)
        self.episodes.pending = queue[:, 1:]
        return queue[:, 0]

    def _move_to(self, successors: Array) -> NDArray[np.bool_]:
        """Take on the successors that are within bounds. Returns which episodes are lost."""
        task, episodes = self.world.task, self.episodes
        within = np.abs(successors) <= self.bound  # false of NaN too
        diverged = None if np.count_nonzero(within) == within.size else ~within.all(axis=1)
        if diverged is not None:
            successors[diverged] = episodes.states[diverged]
        episodes.states = successors
        lost = task.is_lost(successors - episodes.current_goals())
        return lost if diverged is None else lost | diverged

    def _successors(self, applied: Array) -> Array:
        system = self.world.system
        successors = system.step(self.episodes.states, applied + self._disturbance)
        for i, rng in self.episodes.process_rngs.items():
            successors[i, system.input_rows] += rng.normal(
                0, self.options.process_noise, len(system.input_rows)
            )
        return successors
