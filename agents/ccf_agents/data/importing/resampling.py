"""Read held inputs and sampled observations at the instants of a grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ccf_agents.data.arrays import Floats

Flags = NDArray[np.bool_]


class Blend(NamedTuple):
    """Instant k sees (1 - weight[k]) of sample before[k], and weight[k] of the next one."""

    before: NDArray[np.intp]
    weight: Floats
    known: Flags


def locate(times: Floats, instants: Floats, longest: float, near: float) -> Blend:
    """Place instants between samples at most `longest` apart, or on a sample `near` them."""
    if np.array_equal(times, instants):  # As in most logs, however long.
        before, weight = np.arange(len(times)), np.zeros(len(times))
        before[-1], weight[-1] = len(times) - 2, 1
        return Blend(before, weight, np.ones(len(times), bool))
    before = np.clip(np.searchsorted(times, instants, side="right") - 1, 0, len(times) - 2)
    late, early = instants - times[before], times[before + 1] - instants
    on_sample = np.minimum(np.abs(late), np.abs(early)) <= near
    between = (late >= 0) & (early >= 0) & (late + early <= longest)
    weight = np.clip(late / (late + early), 0, 1)
    return Blend(before, np.where(on_sample, np.rint(weight), weight), on_sample | between)


def blend_values(values: Floats, blend: Blend) -> Floats:
    """Return (instants, signals). An instant on a sample does not see its neighbour's NaN."""
    result: Floats = values[blend.before + (blend.weight == 1)]
    mixed = np.flatnonzero((blend.weight > 0) & (blend.weight < 1))
    weight = blend.weight[mixed, None]
    result[mixed] = (1 - weight) * result[mixed] + weight * values[blend.before[mixed] + 1]
    return result


def mean_inputs(times: Floats, inputs: Floats, instants: Floats, near: float) -> Floats:
    """Return the mean input of each step, or NaN where some of it is unknown.

    inputs[i] is held from times[i] to times[i + 1]. A step within one row gets that row exactly.
    """
    if np.array_equal(times, instants):
        return inputs[: len(times) - 1]
    spot = locate(times, instants, np.inf, near)
    place = spot.before + spot.weight
    first, last = np.floor(place[:-1]).astype(int), np.ceil(place[1:]).astype(int)
    unknown = np.append(0, np.cumsum(np.isnan(inputs).any(axis=1)))
    known = spot.known[:-1] & spot.known[1:] & (unknown[last] == unknown[first]) & (last > first)
    held = np.nan_to_num(inputs[: len(times) - 1])
    means = held[np.minimum(first, len(held) - 1)]
    if (several := known & (last - first > 1)).any():
        rows = np.arange(len(times))
        spans = np.diff(np.interp(place, rows, times))[several]
        for column, values in enumerate(held.T):
            area = np.append(0, np.cumsum(values * np.diff(times)))
            mean = np.diff(np.interp(place, rows, area))[several] / spans
            means[several, column] = np.clip(mean, values.min(), values.max())
    return np.where(known[:, None], means, np.nan)


def split_runs(usable: Flags) -> tuple[Flags, NDArray[np.int64]]:
    """Mark the instants that the runs of usable steps touch, and return each run's length."""
    edges = np.diff(usable.astype(np.int8), prepend=0, append=0)
    lengths = np.flatnonzero(edges < 0) - np.flatnonzero(edges > 0)
    return np.append(usable, False) | np.append(False, usable), lengths
