"""The agent's planners on the true state, model and cost: the yardstick of every cost ratio."""

from functools import partial
from typing import Any, NamedTuple, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_agents.control.planners import make_planner
from ccf_agents.control.planners.protocol import Plan
from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.control.settings import ControlSettings
from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import CostFunction, QuadraticCost
from ccf_agents.core.dynamics import Dynamics, LinearDynamics
from ccf_benchmarks.trivial_agents import batch_shape
from ccf_benchmarks.true_mechanism import mechanism_problem, per_step
from ccf_gym.env import CCFEnv
from ccf_gym.systems import LinearSystem
from ccf_gym.systems.linkage import Linkage
from ccf_gym.task import BoundedTask

SETTINGS = ControlSettings(iterations=50, tolerance=1e-5, restarts=12)
# A position view shows every body, so the second frame gives the velocities away.
BLIND_STEPS = {"state": 0, "position": 1}


class OracleMemory(NamedTuple):
    steps: int
    plan: Plan | None


class Oracle:
    """Controls one env by reading its truth: state, queued inputs, disturbance and future goals.

    It ignores `obs`, and must be given the very env that it is run on.
    """

    def __init__(self, env: gym.Env[Any, Any], settings: ControlSettings = SETTINGS) -> None:
        self._env = plant = ccf_env(env)
        system, task = plant.system, plant.task
        dynamics: Dynamics = system
        if isinstance(system, LinearSystem):
            dynamics = LinearDynamics(system.A, system.B, np.zeros(system.size))
        one, zero = np.ones(system.inputs), np.zeros(system.size)
        # Plans are of the input that the plant feels, u + d, so they cost least at d.
        self._disturbance = one * np.asarray(plant.options.disturbance)
        self._bounds = Bounds(self._disturbance - one, self._disturbance + one, self._disturbance)
        low, high, _ = self._bounds
        cost: CostFunction
        if isinstance(task, BoundedTask):
            linkage = cast(Linkage, system)
            self._units = per_step(linkage)
            self._problem = mechanism_problem(linkage, low, high, task.spread, settings.horizon)
            cost = partial(_shortfall, task, self._units, self._disturbance)
        else:
            self._units, covariance = np.ones(system.size), np.diag(task.spread**2)
            self._problem = Problem(dynamics, low, high, zero, covariance, settings.horizon)
            cost = QuadraticCost(task.Q, task.R, action=self._disturbance)
        self._planner = make_planner(self._problem, cost, settings)

    def predict(
        self,
        obs: Any,
        state: OracleMemory | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray[np.float32], OracleMemory]:
        if state is None or (episode_start is not None and np.any(episode_start)):
            state = OracleMemory(0, None)
        plan = None if state.steps < BLIND_STEPS[self._env.view] else self._plan(state.plan)
        felt = self._disturbance if plan is None else plan.action
        action = np.clip(felt - self._disturbance, -1, 1).astype(np.float32)
        batch = batch_shape(self._env.observation_space, obs)
        return action.reshape(*batch, len(action)), OracleMemory(state.steps + 1, plan)

    def _plan(self, previous: Plan | None) -> Plan:
        """Plan from the state that the queued inputs lead to, which nothing can change now."""
        env, horizon = self._env, self._problem.horizon
        state, queue = env.state, env.pending_inputs
        for action in queue:
            state = env.system.step(state, action + self._disturbance)
        if isinstance(env.task, BoundedTask):
            latent = self._problem.space.wrap(state * self._units)
            return self._planner.plan(latent, self._bounds, previous)
        goals = env.future_goals(len(queue) + horizon + 1)[len(queue) :]
        reference = np.hstack([goals, np.tile(self._disturbance, (len(goals), 1))])
        return self._planner.plan(state, self._bounds, previous, reference)


def _shortfall(task: BoundedTask, units: Array, idle: Array, latent: Array, felt: Array) -> Array:
    """Of the smooth reward, also where the env pays only above a threshold of it."""
    return 1 - task.reward(latent / units, felt - idle)


_TRUTH = ("system", "task", "options", "view", "pending_inputs", "future_goals")


def ccf_env(env: gym.Env[Any, Any]) -> CCFEnv:
    """The env inside the wrappers, which must be one whose truth is known."""
    inner = getattr(env, "unwrapped", env)
    if not all(hasattr(inner, name) for name in _TRUTH):
        raise TypeError(
            f"the truth is known only of a single CCF env, or of one that has {', '.join(_TRUTH)} "
            f"as they do, not of {inner!r:.60}"
        )
    return cast(CCFEnv, inner)
