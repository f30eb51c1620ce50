"""Model predictive control from frames, behind Stable-Baselines3's `predict`."""

import warnings
from collections import Counter
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ccf_agents.control import observations
from ccf_agents.control.estimator import Estimator
from ccf_agents.control.goals import Goal, GoalReader
from ccf_agents.control.interface import ControlModel, inspect, planning_problem
from ccf_agents.control.memory import Memory, Status
from ccf_agents.control.planners import make_planner
from ccf_agents.control.planners.protocol import Plan, Planner
from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.control.settings import ControlSettings
from ccf_agents.core.arrays import Array
from ccf_agents.core.costs import CostFunction, QuadraticCost

_UNFAMILIAR_RUN = 5  # so many strange frames in a row are no accident


class MPCAgent:
    """Encodes a frame, filters it, plans ahead within the limits, and takes the first action.

    Args:
        model: A fitted `WorldModel`.
        cost: Replaces the learned cost: a `QuadraticCost`, or any `cost(latent, action)` that
            takes batches. A `QuadraticCost` also sets the weights used towards goals.
        settings: A `ControlSettings`; keywords replace its fields.

    Attributes:
        counts: How many steps have had each `Status`, over all episodes.
    """

    def __init__(
        self,
        model: ControlModel,
        cost: CostFunction | None = None,
        settings: ControlSettings | None = None,
        **changes: Any,
    ) -> None:
        if not isinstance(model, ControlModel):
            raise TypeError(f"model must come from fit or WorldModel.load, not be {model!r:.60}")
        self.model = model
        self.settings = _changed(ControlSettings() if settings is None else settings, changes)
        self.counts: Counter[Status] = Counter()
        self._shape = tuple(model.observation_shape)
        self._problem = problem = planning_problem(model, self.settings)
        self._float32_bounds = _inner_float32(problem)
        disturbed = self.settings.disturbance_chance > 0
        self._estimator = Estimator(problem, model.sensor, disturbed=disturbed)
        self._own_cost = _checked_cost(cost, problem)
        cost = model.cost if cost is None else cost
        self._planner = None if cost is None else make_planner(problem, cost, self.settings)
        self._default_goal: Goal | None = None
        self._warned: set[str] = set()
        if cost is None and (goal := getattr(model, "goal", None)) is not None:
            self._default_goal = self._goal_reader.read(goal[None])

    def set_goal(self, frames: ArrayLike | None) -> None:
        """Aim at a frame, or follow a sequence of them, one per step, and hold the last.

        A goal in the observation comes first. None returns to the cost.
        """
        if frames is None:
            self._default_goal = None
            return
        batch, _ = observations.as_batch("the goal", frames, self._shape)
        goal = self._goal_reader.read(batch)
        if goal is None:
            raise ValueError("the goal must be finite, and holds NaN, infinity or the like")
        self._default_goal = goal
        if goal.doubt:
            warnings.warn(goal.doubt, stacklevel=2)

    def predict(
        self,
        obs: Any = None,
        state: tuple[Memory, ...] | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
        *,
        observation: Any = None,
    ) -> tuple[NDArray[np.float32], tuple[Memory, ...]]:
        """The action for one observation, or for each of a batch, and the next `state`.

        `state` holds one `Memory` per env, and None starts an episode. The agent is always
        deterministic. `observation` is Stable-Baselines3's name for `obs`.
        """
        if obs is not None and observation is not None:
            raise TypeError("predict takes its frames once, as obs or as observation")
        obs = observation if obs is None else obs
        frames, goal_frames, single = observations.split(obs, self._shape)
        before = observations.memories(state, episode_start, len(frames))
        if goal_frames is None and self._default_goal is None and self._planner is None:
            raise ValueError(
                "the agent has nothing to aim for: the rollouts had no rewards, so call "
                'set_goal(frame), put a "goal" in obs, or pass cost= to MPCAgent'
            )
        after = []
        with np.errstate(all="ignore"):  # what is not finite ends up in the status
            outputs, novelty = inspect(self.model, frames)
            for index, memory in enumerate(before):
                goal = self._goal(None if goal_frames is None else goal_frames[index], memory)
                after.append(self._step(outputs[index], float(novelty[index]), *goal, memory))
        self._report(after)
        actions = np.array([memory.action for memory in after], dtype=np.float32)
        return (actions[0] if single else actions), tuple(after)

    def applied(self, state: tuple[Memory, ...], action: ArrayLike) -> tuple[Memory, ...]:
        """The `state` to go on from, when `action` was applied in place of the agent's own."""
        actions, _ = observations.as_batch("action", action, self._problem.low.shape)
        if not np.isfinite(actions).all():
            raise ValueError(f"action must be finite, not {action!r}")
        observations.memories(state, None, len(actions))
        pairs = zip(state, actions.astype(np.float64), strict=True)
        return tuple(replace(memory, action=action) for memory, action in pairs)

    def _goal(self, frame: NDArray[Any] | None, old: Memory | None) -> tuple[Goal | None, bool]:
        """This step's goal, and whether its frame was sound; if not, the last goal stays."""
        if frame is None:
            return self._default_goal, True
        known, stood = (old.goal, old.goal_steps > 0) if old else (None, False)
        goal = self._goal_reader.follow(frame, known, stood)
        if goal is None:
            return known or self._default_goal, False
        if goal.doubt:
            self._warn_once("goal", goal.doubt)
        return goal, True

    def _step(
        self, outputs: Array, novelty: float, goal: Goal | None, sound: bool, old: Memory | None
    ) -> Memory:
        goal_steps = old.goal_steps + 1 if old is not None and old.goal is goal else 0
        reference = None if goal is None else goal.remaining(goal_steps)
        if goal is not None and reference is not None and len(reference) == 1:
            # The goal frame must then read as its equilibrium exactly, which leaves no offset.
            outputs = outputs - goal.encoder_error
        last = self._problem.bounds.last if old is None else old.action
        belief, seen = self._estimator.update(None if old is None else old.belief, last, outputs)
        # At a goal, the model's own error in the steady input is a disturbance, so there is one.
        chance = self.settings.disturbance_chance if goal is None else 1.0
        latent, disturbance = self._estimator.estimate(belief, chance)
        plan, action = self._act(latent, disturbance, last, old.plan if old else None, reference)
        if plan.solved and len(doubts := self._estimator.doubts(belief, plan.age + 1)):
            # At the bounds, acting as if unseen speeds were their mean does worse than waiting.
            hedged = [self._act(latent + d, disturbance, last, None, reference)[1] for d in doubts]
            action = np.mean(hedged, axis=0).astype(np.float32).astype(np.float64)
        status = _status(seen and sound, plan.solved, novelty)
        return Memory(
            status=status,
            failures=(old.failures if old else 0) + status.failed,
            novelty=novelty,
            unfamiliar=(old.unfamiliar if old else 0) + 1 if seen and novelty > 1 else 0,
            latent=latent,
            disturbance=disturbance,
            action=action,
            belief=belief,
            plan=plan,
            goal=goal,
            goal_steps=goal_steps,
        )

    def _act(
        self,
        latent: Array,
        disturbance: Array,
        last: Array,
        previous: Plan | None,
        reference: Array | None,
    ) -> tuple[Plan, Array]:
        """Plan the input that the plant feels, u + d: cancelling d is then free of charge."""
        problem = self._problem
        if reference is None and self._planner is None:  # a broken goal, and no other aim: stay
            reference = np.concatenate([latent, problem.bounds.last])[None]
        planner = self._planner if reference is None and self._planner else self._goal_planner
        last = np.minimum(np.maximum(last, problem.low), problem.high)
        felt = Bounds(problem.low + disturbance, problem.high + disturbance, last + disturbance)
        plan = planner.plan(latent, felt, previous, reference)
        action = plan.action - disturbance
        if not np.isfinite(action).all():
            plan, action = plan._replace(solved=False), problem.bounds.last
        action = self._float32_bounds.clip(action, last, problem.rate)
        return plan, action.astype(np.float32).astype(np.float64)

    def _report(self, memories: list[Memory]) -> None:
        for memory in memories:
            self.counts[memory.status] += 1
            if memory.unfamiliar >= _UNFAMILIAR_RUN:
                self._warn_once(
                    "novelty",
                    f"{memory.unfamiliar} frames in a row were unlike the training data (novelty "
                    f"{memory.novelty:.1f}, above 1), so the actions may be poor",
                )

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            warnings.warn(message, stacklevel=4)

    @cached_property
    def _goal_reader(self) -> GoalReader:
        return GoalReader(self.model, self._problem)

    @cached_property
    def _goal_planner(self) -> Planner:
        cost = self._own_cost
        if not isinstance(cost, QuadraticCost):
            cost = self._goal_reader.default_cost(self.settings.effort)
        return make_planner(self._problem, cost, self.settings)


def _status(seen: bool, solved: bool, novelty: float) -> Status:
    if not seen:
        return Status.BAD_FRAME
    if not solved:
        return Status.SOLVER_FAILED
    return Status.UNFAMILIAR if novelty > 1 else Status.OK


def _changed(settings: ControlSettings, changes: dict[str, Any]) -> ControlSettings:
    if not isinstance(settings, ControlSettings):
        raise TypeError(f"settings must be a ControlSettings, not {settings!r:.60}")
    names = [field.name for field in fields(settings)]
    for name in changes.keys() - names:
        raise TypeError(f"MPCAgent has no setting {name!r}; it has {', '.join(names)}")
    return replace(settings, **changes)


def _checked_cost(cost: CostFunction | None, problem: Problem) -> CostFunction | None:
    if cost is not None and not callable(cost):
        raise TypeError(f"cost must be a QuadraticCost or cost(latent, action), not {cost!r:.60}")
    size, inputs = problem.size, len(problem.low)
    if isinstance(cost, QuadraticCost) and cost.N.shape != (size, inputs):
        raise ValueError(
            f"the cost has Q of shape {cost.Q.shape} and R of shape {cost.R.shape}; "
            f"this model needs {(size, size)} and {(inputs, inputs)}"
        )
    return cost


def _inner_float32(problem: Problem) -> Bounds:
    """The widest bounds within the problem's that rounding to float32 cannot cross."""
    low, high = problem.low.astype(np.float32), problem.high.astype(np.float32)
    low, high = (
        np.where(low < problem.low, np.nextafter(low, high), low),
        np.where(high > problem.high, np.nextafter(high, low), high),
    )
    return Bounds(low.astype(np.float64), high.astype(np.float64), problem.bounds.last)
