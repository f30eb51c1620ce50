"""Milliseconds from a frame to an action, in closed loop, beside SB3's policy and do-mpc."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO

from ccf_agents import FitSettings, MPCAgent, collect, fit
from ccf_agents.core.arrays import Array
from ccf_agents.extras import MissingExtraError
from ccf_benchmarks.speed.do_mpc_peer import DoMPC
from ccf_benchmarks.speed.rows import Row
from ccf_benchmarks.sweep.worlds import World

LINEAR, NONLINEAR = "CCF-Linear-n3d2-v0", "CCF-Nonlinear-n3d2-v0"
HORIZON = 20
LINEAR_MS, NONLINEAR_MS = 1, 20
NONLINEAR_TIMES_POLICY = 4
TIMES_DO_MPC = 10
_PASSES = 50

Turns = Iterator[list[float]]
"""The seconds of each step, an episode at a time."""


def measure_linear(episodes: int = 40, env_id: str = LINEAR) -> Iterator[Row]:
    world = World(env_id)
    timed = [_ours(world), _forward_passes(world.make())]
    with suppress(MissingExtraError):
        timed.append(_do_mpc(world.make("state")))
    ours, policy, *solves = _in_turns(timed, episodes)
    yield from _rows(f"linear MPC, horizon {HORIZON}", ours, LINEAR_MS)
    yield from _peer("a forward pass of SB3's CnnPolicy", policy, ours, 1)
    if solves:
        yield from _peer("do-mpc's solve alone", solves[0], ours, TIMES_DO_MPC)
    else:
        yield Row("peer: do-mpc's solve alone", None, "needs the mpc extra")


def measure_nonlinear(episodes: int = 20, rounds: int = 9) -> Iterator[Row]:
    world = World(NONLINEAR)
    timed = [_ours(world), _forward_passes(world.make())]
    times = [_in_turns(timed, episodes) for _ in range(rounds)]
    ours, policy = (np.concatenate(each) for each in zip(*times, strict=True))
    yield from _rows(f"nonlinear MPC, horizon {HORIZON}", ours, NONLINEAR_MS)
    yield Row("peer: a forward pass of SB3's CnnPolicy, median", float(np.median(policy)), "ms")
    ratio = _tail_ratio(ours, policy)
    yield Row("our p99 over it", ratio, "times", at_most=NONLINEAR_TIMES_POLICY)
    worst = max(_tail_ratio(*each) for each in times)
    yield Row(f"in the worst of {rounds} rounds of {episodes} episodes", worst, "times")


def _tail_ratio(ours: Array, peer: Array) -> float:
    return float(np.percentile(ours, 99) / np.median(peer))


def _rows(what: str, milliseconds: Array, target: float | None = None) -> Iterator[Row]:
    median, worst = np.percentile(milliseconds, [50, 99])
    yield Row(f"{what}, median", float(median), "ms")
    yield Row(f"{what}, p99", float(worst), "ms", at_most=target)


def _peer(what: str, milliseconds: Array, ours: Array, target: float) -> Iterator[Row]:
    yield from _rows(f"peer: {what}", milliseconds)
    ratio = float(np.median(milliseconds) / np.median(ours))
    yield Row("its median over ours", ratio, "times", at_least=target)


def _in_turns(timed: list[Turns], episodes: int) -> list[Array]:
    """Milliseconds of each. They take turns, so that a slow spell of the machine hits them all."""
    turns = islice(zip(*timed, strict=True), episodes)
    return [1e3 * np.concatenate(each) for each in zip(*turns, strict=True)]


def _ours(world: World) -> Turns:
    """Every call of `predict`, the first of each episode included."""
    env = world.make()
    model = fit(collect(env), **world.fit_arguments(), settings=FitSettings(progress=False))
    agent = MPCAgent(model, horizon=HORIZON)
    for episode in count():
        obs, memory, ended, seconds = env.reset(seed=episode)[0], None, False, []
        while not ended:
            started = time.perf_counter()
            action, memory = agent.predict(obs, state=memory)
            seconds.append(time.perf_counter() - started)
            obs, _, terminated, truncated, _ = env.step(action)
            ended = terminated or truncated
        yield seconds


def _forward_passes(env: gym.Env[Any, Any]) -> Turns:
    """The network alone, on a frame that is already a tensor."""
    policy = PPO("CnnPolicy", env, n_steps=64, device="cpu").policy
    frame = policy.obs_to_tensor(env.reset(seed=0)[0])[0]
    while True:
        seconds = []
        with torch.inference_mode():
            for _ in range(_PASSES):
                started = time.perf_counter()
                policy._predict(frame, deterministic=True)
                seconds.append(time.perf_counter() - started)
        yield seconds


def _do_mpc(env: gym.Env[Any, Any]) -> Turns:
    """It is given the true state and model."""
    plant: Any = env.unwrapped
    peer = DoMPC(plant.system.A, plant.system.B, plant.task.Q, plant.task.R, HORIZON)

    def solves(episode: int) -> list[float]:
        info, ended, seconds = env.reset(seed=episode)[1], False, []
        while not ended:
            _, _, terminated, truncated, info = env.step(peer.act(info["state"]))
            seconds.append(peer.solve_seconds)
            ended = terminated or truncated
        return seconds

    return map(solves, count())
