"""Gather samples into rollouts."""

from typing import Any, BinaryIO

import numpy as np

from ccf_agents.data.excitation import Excitation
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.data.spool import Spool
from ccf_agents.data.stepping import Sample


def record_type(states: int, inputs: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("state", "<f8", (states,)),
            ("action", "<f8", (inputs,)),
            ("reward", "<f8"),
            ("terminated", "?"),
            ("start", "?"),
        ]
    )


class Recorder:
    """Two spools with a row a sample: its observation, and a record of everything else."""

    def __init__(
        self,
        first: Sample,
        inputs: int,
        files: tuple[BinaryIO, BinaryIO] | tuple[None, None] = (None, None),
        rows: int = 0,
    ) -> None:
        self._state_size = 0 if first.state is None else len(first.state)
        self.observations = Spool(first.observation.shape, first.observation.dtype, files[0], rows)
        self.records = Spool((), record_type(self._state_size, inputs), files[1], rows)

    def add(self, sample: Sample) -> None:
        """Append one sample."""
        known = sample.state is not None and len(sample.state) == self._state_size
        state = sample.state if known else np.nan
        start = sample.action is None
        action = 0.0 if start else sample.action
        self.observations.append(sample.observation)
        self.records.append((state, action, sample.reward, sample.terminated, start))

    def rollouts(self, excitation: Excitation, dt: float | None, keep_rewards: bool) -> Rollouts:
        """Return all that was added. States are kept if every sample had one."""
        records = self.records.array()
        starts = np.flatnonzero(records["start"])
        ends = np.append(starts[1:], len(records))
        steps = records[~records["start"]]
        states = np.array(records["state"])
        return Rollouts(
            observations=self.observations.array(),
            actions=np.array(steps["action"]),
            lengths=ends - starts - 1,
            terminated=records["terminated"][ends - 1],
            action_bounds=excitation.bounds,
            rewards=np.array(steps["reward"]) if keep_rewards else None,
            states=states if states.size and np.isfinite(states).all() else None,
            dt=dt,
            discrete=excitation.discrete,
        )
