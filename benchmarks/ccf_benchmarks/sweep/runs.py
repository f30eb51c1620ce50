"""One run of the sweep, and the key that covers all that could change its result."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ccf_benchmarks.sweep.worlds import World


@dataclass(frozen=True, kw_only=True)
class Run:
    world: World
    fingerprint: str
    """Of the world's frames and rewards."""
    agent: str
    """The name in the report."""
    method: str
    settings: dict[str, Any]
    """All of them, defaults included."""
    code: str
    """The version of the method's code."""
    transitions: tuple[int, ...]
    """The budgets at which it is evaluated."""
    seed: int
    episodes: int
    first_episode: int
    device: str

    @property
    def description(self) -> dict[str, Any]:
        """As JSON holds it."""
        world = {"env": self.world.id, "options": self.world.options}
        rest = {name: getattr(self, name) for name in list(self.__dataclass_fields__)[1:]}
        return dict(json.loads(json.dumps(world | rest)))

    @cached_property
    def key(self) -> str:
        return digest(self.description)

    @property
    def file_name(self) -> str:
        words = self.world.id, self.agent, str(self.seed), self.key
        return "_".join(re.sub(r"[^A-Za-z0-9]+", "-", word)[:60] for word in words) + ".json"

    def __str__(self) -> str:
        return f"{self.world.label}, {self.agent}, seed {self.seed}"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]
