"""What is measured on the filmed cart, at 30 steps a second."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

from ccf_agents import MPCAgent, Rollouts, WorldModel, run_live, shrink
from ccf_agents.control import Status
from ccf_agents.live.run import LiveRun
from ccf_benchmarks.ledger import Scores
from ccf_benchmarks.live.rig import Rig, filmed_model
from ccf_benchmarks.live.served import served
from ccf_benchmarks.live.trials import FAULTS, GOAL, dimming, pixel_error, trial
from ccf_benchmarks.speed.memory import resident_bytes

DT, LATENCY = 1 / 30, 0.1
_ONSETS = (2, 5, 8)  # Steps, while the cart is on its way.
_LASTS = 60


def faults_and_errors(seed: int) -> Scores:
    """The worst of a noisy and a noise-free camera, and of the onsets."""
    model, scores = _model(seed), dict[str, float]()

    def worst(name: str, value: float) -> None:
        scores[name] = max(scores.get(name, 0), value)

    for noise in (0.0, 2.0):
        for name, fault in FAULTS.items():
            for onset in _ONSETS:
                rig = Rig(DT, noise=noise, seed=seed)
                found = trial(model, rig, 7, fault, range(onset, onset + _LASTS))
                worst(
                    name, 1 + [s != Status.OK for s in [*found.statuses[onset:], None]].index(True)
                )
                worst("recovered", found.error)
        worst("plain", trial(model, Rig(DT, noise=noise, seed=seed), 10).error)
        worst("dimmed", trial(model, Rig(DT, noise=noise, seed=seed), 10, light=dimming).error)
        for name, told in (("latency given", LATENCY), ("latency ignored", 0.0)):
            rig = Rig(DT, LATENCY, noise=noise, seed=seed)
            worst(name, trial(model, rig, 10, latency=told).error)
    return scores


def in_real_time(seconds: float, seed: int = 0) -> Scores:
    """`run_live` with a probe and a log, against the rig in another process, filmed at 30 Hz."""
    agent, rig, memory = MPCAgent(_model(seed)), Rig(DT, seed=seed), list[float]()
    agent.set_goal(shrink(rig.picture_of(GOAL)))

    def weigh(run: LiveRun) -> None:
        if run.steps % 30 == 0:
            memory.append(resident_bytes() / 1e6)

    with TemporaryDirectory() as name, served(Path(name), 29.97, dt=DT, latency=LATENCY) as other:
        log, began = Path(name, "run.rollouts"), process_time()
        run = run_live(
            agent, other.camera, other.port, seconds=seconds, log=log, probe=0.3, on_step=weigh
        )
        busy, logged = (process_time() - began) / seconds, Rollouts.load(log).transitions
        positions = other.read()[-run.steps * 9 // 10 : -1, 2]
    return {
        "steps": run.steps,
        "missed": run.missed,
        "logged": logged,
        "latency": run.latency,
        "core": busy,
        "growth": memory[-1] - memory[len(memory) // 10],
        "error": pixel_error(rig, np.quantile(positions, [0.005, 0.995])),
        "statuses": {str(status): count for status, count in run.counts.items()},
    }


def _model(seed: int) -> WorldModel:
    with TemporaryDirectory() as folder:
        return filmed_model(Path(folder), DT, seed)
