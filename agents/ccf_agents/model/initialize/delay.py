"""How many steps pass before an input shows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array, Mask, thin
from ccf_agents.model.experience import Experience

LONGEST = 8, 20  # The longer search, which leaves fewer samples, is for when the shorter fails.
FEATURES = 100
CHANCE = 0.05  # In the logarithm of the errors' volume.


def find_delay(data: Experience, features: NDArray[Any], lags: int) -> int:
    """The least age at which the newest frame tells clearly more of an input than was known.

    Known are the frames before it and the other inputs, so neither feedback nor slowly changing
    inputs pass for an effect.
    """
    room = data.typical_steps() // 2 - lags
    for longest in sorted({min(each, room) for each in LONGEST if room > 0}):
        if (clear := _clear_ages(data, features, lags, longest + 1)).any():
            delay = int(clear.argmax())
            return delay if delay and _holds_up(data, features, lags, delay) else 0
    return 0


def _holds_up(data: Experience, features: NDArray[Any], lags: int, delay: int) -> bool:
    """Whether inputs of that age predict a frame no worse than the newest inputs do.

    Smooth inputs determine each other. The oldest ages in a search then stand out, only because
    they have fewer neighbours.
    """
    windows = thin(data.episodes.windows(delay + lags), 5000)
    seen = features[windows[:, -1 - lags :], : min(FEATURES, len(windows) // (5 * (lags + 1)))]
    inputs = data.inputs[windows[:, -2::-1]]

    def spread_left(age: int) -> float:
        known = np.hstack(
            [each.reshape(len(windows), -1) for each in (seen[:, :-1], inputs[:, age : age + lags])]
        )
        known = np.column_stack([known, np.ones(len(known))])
        errors = seen[:, -1] - known @ np.linalg.lstsq(known, seen[:, -1])[0]
        return float(np.linalg.slogdet(errors.T @ errors + 1e-9 * np.eye(errors.shape[1]))[1])

    return spread_left(delay) < spread_left(0) + CHANCE


def _clear_ages(data: Experience, features: NDArray[Any], lags: int, ages: int) -> Mask:
    windows = thin(data.episodes.windows(ages + lags - 1), 5000)
    kept = min(FEATURES, len(windows) // (5 * (lags + 1)))
    newest = features[windows[:, -1], :kept]
    earlier = features[windows[:, -1 - lags : -1], :kept].reshape(len(windows), -1)
    inputs = data.inputs[windows[:, -2::-1]].reshape(len(windows), -1)
    columns = np.column_stack([inputs, np.ones(len(windows)), earlier, newest])
    gram = columns.T @ columns / len(windows) + 1e-9 * np.eye(columns.shape[1])
    without = len(gram) - newest.shape[1]
    left = _unexplained(gram, len(windows)), _unexplained(gram[:without, :without], len(windows))
    told = 1 - (left[0][: inputs.shape[1]] / left[1][: inputs.shape[1]])
    told = told.reshape(-1, data.inputs.shape[1])[:ages].mean(1)
    chance = 4 * np.sqrt(2 * newest.shape[1]) / (len(windows) - len(gram) / 2)
    return np.asarray((told >= max(0.1 * told.max(), chance)) & (len(windows) > len(gram)))


def _unexplained(gram: Array, samples: int) -> Array:
    """Each column's residual variance when regressed on all the others."""
    return samples / max(samples - len(gram), 1) / np.linalg.inv(gram).diagonal()
