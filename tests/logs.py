"""One small experiment, to be written as a log in any layout."""

from datetime import datetime, timedelta

import numpy as np
import pytest

ROWS, DT = 60, 0.02
T = DT * np.arange(ROWS)
U, Y = np.random.default_rng(0).uniform(-1, 1, (2, ROWS)).round(4)


def rows(pattern, start=0, stop=ROWS):
    """Fields: k, t, ms, u, y, the time of day `at`, and `late`, when a terminal got the line."""
    lines = []
    for k in range(start, stop):
        at = datetime(2026, 3, 4, 23, 59, 59, 500_000) + timedelta(seconds=T[k])
        late = f"{at + timedelta(seconds=DT * (-k % 3)):%H:%M:%S.%f}"[:-3]
        fields = {"k": k, "t": T[k], "ms": 1000 + 20 * k, "at": at, "late": late}
        fields |= {"second": k // 50, "nano": k % 50 * 20_000_000, "milli": at.microsecond // 1000}
        lines.append(pattern.format(**fields, u=f"{U[k]:.4f}", y=f"{Y[k]:.4f}") + "\n")
    return "".join(lines)


def interrupted(header, pattern, message):
    return header + rows(pattern, stop=25) + message + rows(pattern, start=25)


TIMED, UNTIMED, PAIRS = "{ms},{u},{y}", "{u},{y}", "u:{u},y:{y}"
STEP = {"dt": DT}


def assert_the_experiment(rollouts, count=ROWS):
    assert rollouts.observations.ravel().tolist() == Y[:count].tolist()
    assert rollouts.actions.ravel().tolist() == U[: count - 1].tolist()
    assert rollouts.dt == pytest.approx(DT, rel=1e-5)
