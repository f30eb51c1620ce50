"""Looking further ahead on a finely sampled plant, by holding each planned input for some steps."""

from dataclasses import dataclass, replace

import numpy as np

from ccf_agents.control.planners.protocol import Plan, Planner
from ccf_agents.control.problem import Bounds, Problem
from ccf_agents.core.arrays import Array

# The plant's fastest mode turns or grows by about this much in a stride. The default horizon then
# spans half a swing, and a stride is still short enough to balance with.
_PACE = 0.18
_LONGEST = 20
_POSES = 32
_FURTHER = 1.5  # Times the horizon. Over still more, descents converge too slowly to gain by it.


@dataclass(frozen=True, eq=False)
class StridedPlanner:
    """Plans with `planner`, whose steps are `stride` of the plant's, once in so many."""

    planner: Planner
    stride: int

    def plan(
        self,
        latent: Array,
        bounds: Bounds,
        previous: Plan | None = None,
        reference: Array | None = None,
    ) -> Plan:
        age = 0 if previous is None else previous.age + 1
        if previous is not None:
            if previous.solved and age % self.stride:
                return previous._replace(age=age)
            previous = previous._replace(age=previous.age // self.stride)
        if reference is not None:
            reference = np.vstack([reference[: -1 : self.stride], reference[-1]])
        return self.planner.plan(latent, bounds, previous, reference)._replace(age=age)


def in_strides(problem: Problem, stride: int | None) -> tuple[Problem, int]:
    """A mechanism's problem in longer steps, and their length. None suits them to the plant."""
    assert problem.mechanics is not None
    horizon = problem.horizon
    if stride is None:
        stride = int(np.clip(np.round(_PACE / max(_rate(problem), 1e-9)), 1, _LONGEST))
        horizon = int(horizon * _FURTHER)
    rate = None if problem.rate is None else stride * problem.rate
    dynamics = problem.mechanics.held(stride)
    return replace(problem, dynamics=dynamics, rate=rate, horizon=horizon), stride


def _rate(problem: Problem) -> float:
    """How much the plant changes in a step: by its own modes at any angle, or by its inputs."""
    size, spread = problem.size, problem.spread
    points = np.tile(np.concatenate([problem.mean, problem.bounds.last]), (_POSES, 1))
    turns = np.random.default_rng(0).uniform(-np.pi, np.pi, (_POSES, size))
    points[:, :size] += turns * problem.space.angles
    F = problem.jacobian(points) * spread / spread[:size, None]
    poles = np.linalg.eigvals(F[..., :size]).astype(complex)
    lasting = poles[np.abs(poles) > 0.1]  # Queued inputs have poles at zero.
    pushes = F[..., size:][:, np.abs(F[0, :, :size]).any(axis=1)]
    return float(max(np.abs(np.log(lasting)).max(initial=0.0), np.abs(pushes).max() / 2))
