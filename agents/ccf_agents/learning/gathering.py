"""Spend a budget of steps on an env: a probe, random inputs, and perhaps rounds of control."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ccf_agents.control.agent import MPCAgent
from ccf_agents.data.collection import EPISODE_STEPS, AnyEnv, record, spaces_of, step_seconds
from ccf_agents.data.excitation import Excitation, Policy
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.learning.exploration import PROBE_STEPS, Exploration, HeldInputs, plan_exploration
from ccf_agents.model.journal import Arrays, Journal

_STORED = ("observations", "actions", "lengths", "terminated", "rewards", "states")


@dataclass(eq=False)
class Gatherer:
    env: AnyEnv
    steps: int
    seed: int
    bounds: tuple[ArrayLike, ArrayLike] | None
    journal: Journal
    _parts: list[Rollouts] = field(default_factory=list)

    def gather(
        self, controller: Callable[[Rollouts], MPCAgent | None]
    ) -> tuple[Rollouts, Exploration]:
        """`controller` learns an agent from the rollouts so far; None if it has no aim."""
        probe = self._add(min(PROBE_STEPS, self.steps), EPISODE_STEPS)
        plan = plan_exploration([probe])
        steps = min(2 * plan.episode_steps, self.steps // 2 - probe.transitions)
        if plan.episode_steps > EPISODE_STEPS and steps >= 5 * EPISODE_STEPS:
            # Short episodes did not show how far the plant goes, so plan again from longer ones.
            longer = self._add(steps, plan.episode_steps, self._held(plan))
            plan = plan_exploration([probe, longer])
        held = self._held(plan)
        self._add(self._left - self.steps // 2 * bool(plan.rounds), plan.episode_steps, held)
        for rounds_left in range(plan.rounds, 0, -1):
            agent = controller(Rollouts.concatenate(self._parts)) if self._left else None
            if agent is None:
                break
            self._add(-(-self._left // rounds_left), plan.episode_steps, agent, plan.dither)
        return self._add(self._left, plan.episode_steps, held, last=True), plan

    def _held(self, plan: Exploration) -> HeldInputs | None:
        seed = self.seed + len(self._parts)
        return HeldInputs(self._parts[0].action_bounds, plan.hold, seed) if plan.hold > 1 else None

    @property
    def _left(self) -> int:
        return self.steps - sum(part.transitions for part in self._parts)

    def _add(
        self,
        steps: int,
        episode_steps: int,
        policy: Policy | None = None,
        dither: float = 0.0,
        last: bool = False,
    ) -> Rollouts:
        """Record more, unless an interrupted run already has. Return it, or at `last` all."""
        excitation = Excitation.for_space(spaces_of(self.env)[0], self.bounds, policy, dither)
        done, episodes = self.steps - self._left, sum(map(len, self._parts))

        def recorded() -> Arrays:
            plan = {"steps": steps, "seed": self.seed, "episode_steps": episode_steps}
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # New frames.
                part = record(self.env, excitation, plan, episodes, show)
            return {k: np.asarray(v) for k in _STORED if (v := getattr(part, k)) is not None}

        def show(count: int) -> None:
            self.journal.show("stepping the env", done + count, self.steps)

        if steps > 0:
            self.journal.begin("Exploring")
            arrays: dict[str, Any] = self.journal.step(recorded)
            dt = step_seconds(self.env)
            self._parts.append(Rollouts(**arrays, action_bounds=excitation.bounds, dt=dt))
        return Rollouts.concatenate(self._parts) if last else self._parts[-1]
