"""Frames that show the plant as it was a while ago: n whole steps and a fraction f of one."""

from collections.abc import Sequence
from dataclasses import dataclass

from ccf_agents.control.problem import Problem
from ccf_agents.core.arrays import Array

MOST_STEPS = 200


@dataclass(frozen=True)
class Latency:
    """Its methods take the actions that were sent, newest first: at least `depth` of them."""

    steps: float

    @classmethod
    def of(cls, seconds: float, dt: float | None) -> "Latency":
        steps = round(seconds / (dt or 1.0), 6)
        if steps > MOST_STEPS:
            raise ValueError(
                f"a latency of {seconds:g} s is {steps:.0f} of the model's steps, and at most "
                f"{MOST_STEPS} can be allowed for; it is in seconds, not milliseconds"
            )
        return cls(steps)

    @property
    def depth(self) -> int:
        return int(self.steps) + 2

    def shown(self, sent: Sequence[Array]) -> Array:
        """The mean input between the instants that the last two frames show."""
        return self._blend(sent, int(self.steps))

    def present(
        self, problem: Problem, latent: Array, disturbance: Array, sent: Sequence[Array]
    ) -> Array:
        """The latent now, from the one that the newest frame shows."""
        if not self.steps:
            return latent
        step = problem.quick.dynamics.step
        for age in reversed(range(int(self.steps))):
            latent = step(latent, self._blend(sent, age) + disturbance)
        if fraction := self.steps % 1:
            latent = latent + fraction * (step(latent, sent[0] + disturbance) - latent)
        return latent

    def _blend(self, sent: Sequence[Array], age: int) -> Array:
        fraction = self.steps % 1
        return sent[age] + fraction * (sent[age + 1] - sent[age]) if fraction else sent[age]
