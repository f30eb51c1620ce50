"""One cycle of gradient descent: what it trains, and for how long."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

ENCODER = ("encoder.head.layers", "encoder.bias")
COEFFICIENTS = ("dynamics.linear", "dynamics.constant")
NETWORK = ("dynamics.network.layers",)


@dataclass(frozen=True)
class Plan:
    trained: tuple[str, ...]
    """Arrays whose names start with one of these are trained."""
    steps: int
    rate: float
    batch: int
    seed: tuple[int, ...]

    def cycles(self, budget: int) -> Iterator["Plan"]:
        """Each half as long again as the last, with `budget` steps in all."""
        steps = self.steps
        while budget > 0:
            yield replace(self, steps=min(steps, budget), seed=(*self.seed, budget))
            budget, steps = budget - steps, steps * 3 // 2
