"""Interquartile means of cost ratios, and their bootstrap intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ccf_agents.core.arrays import Array

RESAMPLES = 2000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Costs(NamedTuple):
    """Of one agent on one env, and of the oracle on the same episodes."""

    agent: Array  # (seeds, episodes)
    oracle: Array  # (episodes,)

    @property
    def ratios(self) -> Array:
        return np.asarray(self.agent.mean(axis=1) / self.oracle.mean())


def interquartile_mean(values: Array) -> Array:
    """Over the last axis. A value that straddles a quartile counts for its part inside."""
    edges = np.clip(np.linspace(0, 1, values.shape[-1] + 1), 0.25, 0.75)
    return np.asarray(np.sort(values) @ (2 * np.diff(edges)))


def estimate(envs: Sequence[Costs]) -> Estimate:
    """The interquartile mean of all seeds' ratios on all envs, with a 95% percentile interval.

    Each env's seeds and episodes are resampled, the same episodes for agent and oracle.
    """
    rng, resampled = np.random.default_rng(0), []
    for agent, oracle in envs:
        seeds, episodes = agent.shape
        counts = rng.multinomial(episodes, np.full(episodes, 1 / episodes), RESAMPLES)
        ratios = counts @ agent.T / (counts @ oracle)[:, None]
        resampled.append(np.take_along_axis(ratios, rng.integers(seeds, size=ratios.shape), 1))
    low, high = np.percentile(interquartile_mean(np.hstack(resampled)), [2.5, 97.5])
    value = interquartile_mean(np.hstack([each.ratios for each in envs]))
    return Estimate(float(value), float(low), float(high))
