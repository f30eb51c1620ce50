"""Train each agent on the demo's plant, and score all on the same episodes."""

import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym

from ccf_agents import MPCAgent, WorldModel, collect, fit
from ccf_agents.data.excitation import Policy
from ccf_agents.terminal import say
from ccf_benchmarks.episodes import Outcome, play_batch, play_singly
from ccf_benchmarks.oracle import Oracle
from ccf_benchmarks.scoring import EPISODES, EVALUATION_SEED, ModelScores, score_model
from ccf_benchmarks.sweep.baselines import Baseline
from ccf_benchmarks.sweep.execution import one_thread
from ccf_benchmarks.sweep.setups import tuned_setup
from ccf_benchmarks.trivial_agents import IdleAgent

ENV_ID = "CCF-Linear-n3d2-v0"
ORDER = 3
PPO_SECONDS = 90  # A slow machine stops PPO here, short of its budget.


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    outcome: Outcome
    transitions: int | None = None
    seconds: float | None = None
    """To gather the transitions and learn from them."""


@dataclass(frozen=True, eq=False)
class Contest:
    system_seed: int
    model: WorldModel
    scores: ModelScores
    entries: list[Entry]
    """The oracle is last."""

    def cost_ratio(self, entry: Entry) -> float:
        return float(entry.outcome.costs.mean() / self.entries[-1].outcome.costs.mean())


def make_env(system_seed: int, **options: Any) -> gym.Env[Any, Any]:
    return gym.make(ENV_ID, system_seed=system_seed, **options)


def hold_contest(system_seed: int, seed: int, steps: int, ppo_steps: int) -> Contest:
    with one_thread(), make_env(system_seed) as env:
        say(f"Collecting {steps:,} transitions of {ENV_ID} as pictures, and fitting")
        began = time.perf_counter()
        model = fit(collect(env, steps, seed), ORDER, seed=seed)
        agent, seconds = MPCAgent(model), time.perf_counter() - began
        entries = [Entry("MPC on the learned model", _play(system_seed, agent), steps, seconds)]
        if ppo_steps:
            say(f"Training PPO on the same pictures for {ppo_steps:,} transitions")
            entries.append(_ppo(system_seed, seed, ppo_steps))
        entries.append(Entry("doing nothing", _play(system_seed, IdleAgent(env))))
        entries.append(Entry("oracle", play_singly(env, Oracle(env), EPISODES, EVALUATION_SEED)))
        scores = score_model(env, model)
    return Contest(system_seed, model, scores, entries)


def _ppo(system_seed: int, seed: int, budget: int) -> Entry:
    began = time.perf_counter()
    setup = tuned_setup("ppo")
    ppo = Baseline(partial(make_env, system_seed), setup, budget, seed)
    while ppo.transitions < budget and time.perf_counter() - began < PPO_SECONDS:
        ppo.learn(ppo.transitions + setup.rollout)
    seconds = time.perf_counter() - began
    return Entry("PPO on pixels", _play(system_seed, ppo), ppo.transitions, seconds)


def _play(system_seed: int, policy: Policy) -> Outcome:
    envs = gym.make_vec(ENV_ID, EPISODES, system_seed=system_seed)
    with closing(envs):
        return play_batch(envs, policy, EVALUATION_SEED)
