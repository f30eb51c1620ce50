"""On each registered id: false alarms, and the exported controller beside the full one."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ccf_agents import FitSettings, MPCAgent, WorldModel, collect, export_c, fit
from ccf_agents.control import Status
from ccf_agents.core.costs import QuadraticCost
from ccf_benchmarks.episodes import play_batch, play_singly
from ccf_benchmarks.learning.envs import ENV_ROWS, FEWER_EPISODES, seeded
from ccf_benchmarks.ledger import Scores
from ccf_benchmarks.live.compiled_c import CompiledC
from ccf_benchmarks.scoring import EVALUATION_SEED
from ccf_benchmarks.sweep.worlds import World

WORLDS = {row.world.label: row.world for row in ENV_ROWS}


def alarms_and_export(world: World, seed: int = 0) -> Scores:
    """With the hand-told `fit` on 2,000 transitions, and the env's own task."""
    world = seeded(world, seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        rollouts, quiet = collect(world.make(), seed=seed), FitSettings(progress=False)
        model = fit(rollouts, **world.fit_arguments(), seed=seed, settings=quiet)
        agent = MPCAgent(model)
        cost = play_batch(world.make_batch(FEWER_EPISODES), agent, EVALUATION_SEED).costs.mean()
    alarms = {str(status): count for status, count in agent.counts.items() if status != Status.OK}
    scores: Scores = {"steps": agent.counts.total(), "alarms": alarms}
    if not (model.is_linear and isinstance(model.cost, QuadraticCost)):
        return scores
    with TemporaryDirectory() as folder:
        twins = _Twins(model, agent, Path(folder, "controller.c"))
        exported = play_singly(world.make(), twins, FEWER_EPISODES, EVALUATION_SEED).costs.mean()
    return scores | {"cost": float(exported / cost)} | twins.differences


class _Twins:
    """The compiled controller acts, and the others follow it on the same readings."""

    def __init__(self, model: WorldModel, agent: MPCAgent, source: Path) -> None:
        self._model, self._reference = model, export_c(agent, source)
        self._compiled = {
            real: CompiledC(source, len(model.orders), real) for real in ("double", "float")
        }
        self.differences = dict.fromkeys(self._compiled, 0.0)

    def predict(
        self, obs: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        if state is None:
            self._reference.reset()
            for each in self._compiled.values():
                each.reset()
        readings = self._model.encode(obs[None])[0]
        expected = self._reference.step(readings)
        actions = {real: each.step(readings) for real, each in self._compiled.items()}
        for real, action in actions.items():
            self.differences[real] = max(
                self.differences[real], float(np.abs(action - expected).max())
            )
        return actions["double"], True
