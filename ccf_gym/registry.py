"""The table of env ids."""

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import gymnasium as gym

from ccf_gym.families.mechanisms import REACH_STEPS, SWING_STEPS
from ccf_gym.families.physical import FLYBY_STEPS
from ccf_gym.task import EPISODE_STEPS

ENTRY_POINT = "ccf_gym.env:CCFEnv"
VECTOR_ENTRY_POINT = "ccf_gym.vector:CCFVectorEnv"


@dataclass(frozen=True)
class Entry:
    id: str
    family: str
    orders: tuple[int, ...]
    summary: str
    physical: bool = False  # whether it offers view="position"
    parameters: dict[str, Any] = field(default_factory=dict)
    steps: int = EPISODE_STEPS
    sizes: tuple[int, int] | None = None  # states and inputs, where the orders do not give them


def _random(family: str, summary: str) -> list[Entry]:
    return [
        Entry(
            f"CCF-{family.title()}-n{n}d{d}-v0",
            family,
            (n,) * d,
            summary,
            parameters={"order": n, "inputs": d},
        )
        for n, d in product(range(1, 5), range(1, 4))
    ]


def _chain(masses: int, inputs: int, driven: str) -> Entry:
    return Entry(
        f"CCF-Chain-m{masses}d{inputs}-v0",
        "chain",
        (2 * masses // inputs,) * inputs,
        f"{masses} masses on springs, {driven} driven",
        physical=True,
        parameters={"masses": masses, "inputs": inputs},
    )


def _mechanism(name: str, family: str, summary: str, steps: int, sizes: tuple[int, int]) -> Entry:
    return Entry(
        f"CCF-{name}-v0", family, (2, 2), summary, True, {"view": "position"}, steps, sizes
    )


CANONICAL = (
    *_random("linear", "random linear plant"),
    *_random("nonlinear", "random affine nonlinear plant"),
    Entry("CCF-Unstable-n3d2-v0", "unstable", (3, 3), "unstable random linear plant"),
    Entry("CCF-MassSpring-v0", "mass_spring", (2,), "mass, spring and damper", physical=True),
    _chain(2, 1, "the first"),
    _chain(2, 2, "both"),
    _chain(3, 3, "all"),
    _chain(4, 2, "the ends"),
    Entry("CCF-Duffing-v0", "duffing", (2,), "mass on a hardening spring", physical=True),
    Entry("CCF-RigidBody-v0", "rigid_body", (2,), "frictionless mass", True, steps=FLYBY_STEPS),
    Entry("CCF-Docking-v0", "docking", (2, 2), "spacecraft in orbit", True, steps=FLYBY_STEPS),
)
MECHANISMS = (
    _mechanism("CartPole", "cart_pole", "pole on a cart, to swing up", SWING_STEPS, (4, 1)),
    _mechanism("Arm", "arm", "two-link arm, to reach a target", REACH_STEPS, (6, 2)),
    _mechanism("Acrobot", "acrobot", "two links, the elbow driven", SWING_STEPS, (4, 1)),
)
ENTRIES = CANONICAL + MECHANISMS
ENV_IDS = tuple(entry.id for entry in ENTRIES)


def register() -> None:
    for entry in ENTRIES:
        gym.register(
            entry.id,
            entry_point=ENTRY_POINT,
            vector_entry_point=VECTOR_ENTRY_POINT,
            max_episode_steps=entry.steps,
            kwargs={"family": entry.family, **entry.parameters},
        )
