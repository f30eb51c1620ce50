"""How a step of the controller went."""

from enum import StrEnum


class Status(StrEnum):
    """The first of these that applies, or else `OK`. The action is finite whatever the status."""

    OK = "ok"
    BAD_FRAME = "bad_frame"  # not finite; the prediction or the last goal stood in
    BLANK = "blank"  # the picture shows nothing; the prediction stood in
    COVERED = "covered"  # much of the picture is not the scene; the prediction stood in
    FROZEN = "frozen"  # what is seen stays still, though the inputs should have moved it
    SOLVER_FAILED = "solver_failed"  # the action is the regulator's, clipped, or else neutral
    OSCILLATING = "oscillating"  # swings that were not predicted keep up or grow
    LIMIT_BROKEN = "limit_broken"  # the plant is beyond a soft limit
    LIMIT_AHEAD = "limit_ahead"  # the best plan will take it there
    UNFAMILIAR = "unfamiliar"  # the frame is unlike the training data; it was used
    MISMATCH = "mismatch"  # predictions keep missing

    @property
    def failed(self) -> bool:
        """Whether the step had no frame or no plan to act on."""
        return self in BLIND or self is Status.SOLVER_FAILED


BLIND = (Status.BAD_FRAME, Status.BLANK, Status.COVERED, Status.FROZEN)
