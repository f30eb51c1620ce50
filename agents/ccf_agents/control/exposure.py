"""Reading pictures as if under the light that the model was fitted in.

An encoder of plain sums takes a change of brightness for motion: 1% can be a quarter of a pixel.
The gain that undoes it is the one that makes the picture most like the training data.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ccf_agents.control.interface import ControlModel
from ccf_agents.core.arrays import Array

_NUDGE = 0.03
_NOTICED = 0.01  # A gain nearer to 1 is left at 1: the plant's own pose moves the estimate so much.
_FOLLOWED = 0.002  # Once it has left 1, the least change.
_WIDEST = 3.0
_CLEAR = 4.0  # The least curvature of novelty² in the gain; a model that saw flicker has less.
_ROUNDS = 4


class Reading(NamedTuple):
    outputs: Array
    novelty: float
    gain: float = 1.0


def under_own_light(model: ControlModel, frame: NDArray[Any], reading: Reading) -> Reading:
    """The reading at a better gain, if one makes the frame familiar. Else the given one."""
    if frame.ndim != 3 or not np.isfinite(reading.novelty):
        return reading
    best, pair = reading, np.array([frame, frame])
    for _ in range(_ROUNDS):
        down, up = model.inspect(pair, best.gain * np.array([1 - _NUDGE, 1 + _NUDGE]))[1] ** 2
        bend = down + up - 2 * best.novelty**2
        if not bend > 2 * _CLEAR * _NUDGE**2:
            break
        change = float(_NUDGE * (down - up) / (2 * bend))
        if abs(change) < (_NOTICED if best.gain == 1 else _FOLLOWED):
            break
        gain = min(max(best.gain * (1 + change), 1 / _WIDEST), _WIDEST)
        outputs, novelty = model.inspect(frame[None], np.array([gain]))
        if not novelty[0] < best.novelty:
            break
        best = Reading(outputs[0], float(novelty[0]), gain)
        if abs(change) < _NUDGE:
            break
    return best if best.novelty <= 1 else reading
