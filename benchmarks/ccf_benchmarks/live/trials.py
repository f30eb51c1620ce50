"""The agent on the rig in simulated time, with faults of the camera."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ccf_agents import MPCAgent, WorldModel, shrink
from ccf_agents.control import Status
from ccf_agents.core.arrays import Array
from ccf_benchmarks.live.rig import Frame, Rig

GOAL = 0.12  # Metres: about half of what the force can hold.

Fault = Callable[[Frame, Frame], Frame]
"""From the true picture and the last sound one, to what the camera gives."""


def _black(picture: Frame, _: Frame) -> Frame:
    return picture % np.uint8(4)  # Noise alone.


def _covered(picture: Frame, _: Frame) -> Frame:
    picture[:, 30:100] = picture[:, 30:100] % 4 + (150, 110, 90)
    return picture


def _cart_hidden(picture: Frame, _: Frame) -> Frame:
    picture[45:80, 50:100] = picture[45:80, 50:100] % 4 + (60, 40, 30)
    return picture


FAULTS: dict[str, Fault] = {
    "frozen": lambda _, last: last,
    "black": _black,
    "half covered": _covered,
    "only the cart covered": _cart_hidden,
}


class Trial(NamedTuple):
    statuses: list[Status]
    actions: Array
    error: float
    """The most that the cart is from its goal in the last two seconds, in pixels."""


def trial(
    model: WorldModel,
    rig: Rig,
    seconds: float,
    fault: Fault | None = None,
    during: range = range(0),
    light: Callable[[float], float] = lambda time: 1.0,
    **settings: Any,
) -> Trial:
    """From rest to the goal. The `fault` holds `during` those steps."""
    agent, memory = MPCAgent(model, **settings), None
    agent.set_goal(shrink(last := rig.picture_of(GOAL)))
    statuses, actions, positions = [], [], []
    for step in range(round(seconds / rig.dt)):
        rig.light = light(time := step * rig.dt)
        picture = rig.picture(time)
        if fault is not None and step in during:
            picture = fault(picture, last)
        else:
            last = picture
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            action, memory = agent.predict(shrink(picture), memory)
        rig.push(time, action)
        statuses.append(memory[0].status)
        actions.append(action[0])
        positions.append(rig.position(time))
    return Trial(statuses, np.array(actions), pixel_error(rig, positions[-round(2 / rig.dt) :]))


def pixel_error(rig: Rig, positions: Any) -> float:
    return max(abs(rig.pixel(each) - rig.pixel(GOAL)) for each in (min(positions), max(positions)))


def dimming(time: float) -> float:
    """By 20%, from the second second to the fifth."""
    return float(np.interp(time, [2, 5], [1.0, 0.8]))
