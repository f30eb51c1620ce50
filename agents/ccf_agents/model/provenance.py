"""What a model remembers of the rollouts that it was fitted on."""

import hashlib
from dataclasses import dataclass

import numpy as np

from ccf_agents.data.rollouts import Rollouts
from ccf_agents.model.experience import Experience, Stretches


@dataclass(frozen=True)
class Provenance:
    transitions: int
    digest: str
    held_out: float
    seed: int
    input_names: tuple[str, ...] | None = None
    output_names: tuple[str, ...] | None = None

    @classmethod
    def of(cls, rollouts: Rollouts, held_out: float, seed: int) -> "Provenance":
        names = rollouts.input_names, rollouts.output_names
        return cls(rollouts.transitions, _digest(rollouts), held_out, seed, *names)

    def unseen(self, rollouts: Rollouts) -> Stretches:
        """The parts of `rollouts` that did not train the model: all, unless they are its own."""
        data = Experience.split(rollouts, self.held_out, self.seed)
        return data.held_out if _digest(rollouts) == self.digest else data.episodes


def _digest(rollouts: Rollouts) -> str:
    parts = (
        rollouts.actions,
        rollouts.lengths,
        rollouts.observations[:: rollouts.transitions // 8 + 1],
    )
    return hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts)).hexdigest()[:16]
