"""Frames at the model's step."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from numpy.typing import NDArray

Look = Callable[[], tuple[NDArray[Any] | None, float]]
"""The newest frame, if there is a new one, and the seconds since it arrived."""


class Tick(NamedTuple):
    step: int
    """Since the start. Those whose time had passed are left out."""
    deadline: float
    """When the next is due, by `time.monotonic`."""
    frame: NDArray[Any] | None
    """None if the camera had no new one."""
    waited: float
    """The share of a step for which it had been there, or else the last one had.

    A camera's clock drifts against ours, so this sweeps through a whole frame.
    """


def ticks(look: Look, dt: float, steps: float, timeout: float) -> Iterator[Tick]:
    """Each is due a whole number of steps after the first, so that lateness does not add up."""
    start = seen = time.monotonic()
    step, waited = 0, 0.0
    while step < steps:
        time.sleep(max(start + step * dt - time.monotonic(), 0))
        frame, seconds = look()
        if frame is not None:
            seen, waited = time.monotonic(), min(seconds / dt, 1.0)
        elif time.monotonic() - seen > timeout:
            raise ConnectionError(f"the camera has given no frame for {timeout:g} s")
        yield Tick(step, start + (step + 1) * dt, frame, waited)
        step = max(step + 1, round((time.monotonic() - start) / dt))


def first_frame(look: Look, timeout: float) -> NDArray[Any]:
    deadline = time.monotonic() + timeout
    while (frame := look()[0]) is None:
        if time.monotonic() > deadline:
            raise ConnectionError(f"the camera gave no frame in {timeout:g} s")
        time.sleep(0.005)
    return frame
