"""What the agent carries from one step to the next, and reports about each."""

from dataclasses import dataclass
from enum import StrEnum

from ccf_agents.control.goals import Goal
from ccf_agents.control.planners.protocol import Plan
from ccf_agents.core.arrays import Array
from ccf_agents.core.kalman import Belief


class Status(StrEnum):
    """How a step went. Whatever the status, the action is finite and within the limits."""

    OK = "ok"
    UNFAMILIAR = "unfamiliar"  # the frame is unlike the training data; it was used
    BAD_FRAME = "bad_frame"  # not finite; the prediction or the last goal stood in
    SOLVER_FAILED = "solver_failed"  # the action is the regulator's, clipped, or else neutral

    @property
    def failed(self) -> bool:
        return self in (Status.BAD_FRAME, Status.SOLVER_FAILED)


@dataclass(frozen=True, eq=False, slots=True)
class Memory:
    """One episode so far. `predict` returns one per env, and never changes an old one."""

    status: Status
    failures: int  # steps of this episode with a bad frame or a failed solver
    novelty: float  # of the last frame; above 1 is unlike the training data
    unfamiliar: int  # how many frames in a row have been
    latent: Array  # the estimate that was planned from
    disturbance: Array  # the estimated constant that adds to the inputs
    action: Array
    belief: Belief
    plan: Plan
    goal: Goal | None
    goal_steps: int  # since this goal was first seen
