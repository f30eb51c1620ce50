"""Make sense of timestamps: their rate, their gaps, and a grid of instants that follows them."""

from dataclasses import dataclass, replace

import numpy as np

from ccf_agents.data.arrays import Floats
from ccf_agents.data.importing.log import Log
from ccf_agents.data.wording import counted
from ccf_agents.limits import MAX_TRANSITIONS, check_count

_JITTER = 0.25  # Of a period: how far a steady clock's intervals may stray.


@dataclass(frozen=True)
class Clock:
    """Increasing times, their usual interval, and the longest interval that is not a gap."""

    times: Floats
    period: float
    longest: float
    steady: bool

    @classmethod
    def of(cls, times: Floats) -> "Clock":
        """Describe at least two increasing times."""
        period, intervals = typical_interval(times), np.diff(times)
        ticks = np.maximum(np.rint(intervals / period), 1)
        on_beat = np.abs(intervals / period - ticks) <= _JITTER
        if on_beat.mean() >= 0.9 and (ticks == 1).mean() >= 0.5:
            return cls(times, period, 1.5 * period, steady=True)
        longest = max(3 * period, 2 * float(np.quantile(intervals, 0.9, method="lower")))
        return cls(times, float(intervals[intervals <= longest].mean()), longest, steady=False)

    def instants(self) -> Floats:
        """Return one instant a period: a steady clock's own, with its missed ticks filled in."""
        if not self.steady:
            return even_instants(self.times[0], self.times[-1], self.period)
        # A long gap gets a few instants only: no step across it is kept.
        ticks = np.cumsum(np.clip(np.rint(np.diff(self.times) / self.period), 1, 1000))
        check_count("the number of steps", int(ticks[-1]), MAX_TRANSITIONS)
        if ticks[-1] == len(ticks):
            return self.times
        return np.interp(np.arange(ticks[-1] + 1), np.append(0, ticks), self.times)


def typical_interval(times: Floats) -> float:
    """Return the mean of the intervals near the median: blind to gaps, and to rounded stamps."""
    intervals = np.diff(times)
    median = np.quantile(intervals, 0.5, method="lower")
    return float(intervals[np.abs(intervals - median) <= 0.5 * median].mean())


def even_instants(start: float, end: float, dt: float) -> Floats:
    """Return start, start + dt, ... up to `end`."""
    steps = int(min((end - start) / dt + 1e-6, 1e18))
    check_count(f"the number of {dt:g} s steps", steps, MAX_TRANSITIONS, minimum=0)
    return start + dt * np.arange(steps + 1, dtype=np.float64)


def order_rows(log: Log, filmed: bool, notes: list[str]) -> Log:
    """Return the rows that have a time, in strictly increasing order."""
    assert log.times is not None
    if (np.diff(log.times) > 0).all():
        return log
    if filmed and np.isnan(log.times[0]):
        raise ValueError(f"line {log.lines[0]} has no time, and the video is aligned to that row")
    keep = np.flatnonzero(~np.isnan(log.times))
    if untimed := len(log.times) - len(keep):
        notes.append(f"dropped {counted(untimed, 'row')} without a time")
    if (np.diff(log.times[keep]) < 0).sum() > 0.9 * (len(keep) - 1):
        keep = keep[::-1]
        notes.append("the newest row comes first; read from the bottom up")
    repeats = np.append(np.diff(log.times[keep]) == 0, False)
    if repeats.mean() > 0.25 or len(keep) < 2:
        raise ValueError(
            "its times repeat or are missing, so they do not tell rows apart; pass --time none "
            "and the seconds between rows as --dt"
        )
    if repeats.any():
        notes.append(f"dropped {counted(repeats.sum(), 'row')} with the same time as the next")
    keep = keep[~repeats]
    ordered = replace(
        log,
        lines=log.lines[keep],
        times=log.times[keep],
        inputs=log.inputs[keep],
        outputs=log.outputs[keep],
    )
    return _join_restarts(ordered, filmed, notes)


def even_out(clock: Clock, notes: list[str]) -> Clock:
    """Undo the rounding or jitter of stamps that never stray a whole tick from an even clock."""
    if clock.steady and _on_time(clock):
        return clock
    runs = np.split(clock.times, np.flatnonzero(np.diff(clock.times) > 3 * clock.period) + 1)
    lines = [_straighten(run) for run in runs]
    even = np.concatenate(lines)
    if np.abs(even - clock.times).max() > 0.6 * clock.period or (np.diff(even) <= 0).any():
        return clock
    notes.append("the times are rounded or jittery, but follow an even clock; used that clock")
    return Clock.of(even)


def _on_time(clock: Clock) -> bool:
    """Whether odd intervals are too rare to be rounding, such as 1.6 ms stamped as 1 or 2."""
    odd = np.abs(np.diff(clock.times) / clock.period - 1) > _JITTER
    return bool(odd.mean() < 0.1 or odd.sum() < 5)


def _straighten(times: Floats) -> Floats:
    if len(times) < 3:
        return times
    ticks = np.arange(len(times))
    slope, start = np.polyfit(ticks, times - times[0], 1)
    return np.asarray(times[0] + start + slope * ticks)


def _join_restarts(log: Log, filmed: bool, notes: list[str]) -> Log:
    """Where the clock goes back, let it run on, with the input across the break unknown."""
    assert log.times is not None
    intervals = np.diff(log.times)
    back = np.flatnonzero(intervals < 0)
    if not back.size:
        return log
    where = f"time goes back at line {log.lines[back[0] + 1]}"
    if back.size > 0.34 * len(intervals):
        raise ValueError(f"{where}, and often; name the time column with --time, or none")
    if filmed:
        raise ValueError(f"{where}, so rows cannot be matched to frames; give each video one log")
    notes.append(f"{where} ({counted(back.size, 'time')} in all); split there")
    intervals[back] = 10 * np.median(intervals[intervals > 0])
    inputs = log.inputs.copy()
    inputs[back] = np.nan
    return replace(log, times=np.append(0, np.cumsum(intervals)), inputs=inputs)
