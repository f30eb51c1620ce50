"""Milliseconds from a frame to an action, in closed loop, beside SB3's policy and do-mpc."""

import time
from collections.abc import Iterator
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


def measure_linear(episodes: int = 40, env_id: str = LINEAR) -> Iterator[Row]:
    world = World(env_id)
    ours = _ours(world, episodes)
    yield from _rows(f"linear MPC, horizon {HORIZON}", ours, LINEAR_MS)
    policy = _forward_passes(world.make(), len(ours))
    yield from _peer("a forward pass of SB3's CnnPolicy", policy, ours, 1)
    try:
        solves = _do_mpc(world.make("state"), -(-episodes // 4))
    except MissingExtraError:
        yield Row("peer: do-mpc's solve alone", None, "needs the mpc extra")
    else:
        yield from _peer("do-mpc's solve alone", solves, ours, TIMES_DO_MPC)


def measure_nonlinear(episodes: int = 20) -> Iterator[Row]:
    ours = _ours(World(NONLINEAR), episodes)
    yield from _rows(f"nonlinear MPC, horizon {HORIZON}", ours, NONLINEAR_MS)
    policy = float(np.median(_forward_passes(World(NONLINEAR).make(), len(ours))))
    yield Row("peer: a forward pass of SB3's CnnPolicy, median", policy, "ms")
    ratio = float(np.percentile(ours, 99)) / policy
    yield Row("our p99 over it", ratio, "times", at_most=NONLINEAR_TIMES_POLICY)


def _rows(what: str, milliseconds: Array, target: float | None = None) -> Iterator[Row]:
    median, worst = np.percentile(milliseconds, [50, 99])
    yield Row(f"{what}, median", float(median), "ms")
    yield Row(f"{what}, p99", float(worst), "ms", at_most=target)


def _peer(what: str, milliseconds: Array, ours: Array, target: float) -> Iterator[Row]:
    yield from _rows(f"peer: {what}", milliseconds)
    ratio = float(np.median(milliseconds) / np.median(ours))
    yield Row("its median over ours", ratio, "times", at_least=target)


def _milliseconds(seconds: list[float]) -> Array:
    return np.array([1e3 * each for each in seconds])


def _ours(world: World, episodes: int) -> Array:
    """Every call of `predict`, the first of each episode included."""
    env, seconds = world.make(), []
    model = fit(collect(env), **world.fit_arguments(), settings=FitSettings(progress=False))
    agent = MPCAgent(model, horizon=HORIZON)
    for episode in range(episodes):
        obs, memory, ended = env.reset(seed=episode)[0], None, False
        while not ended:
            started = time.perf_counter()
            action, memory = agent.predict(obs, state=memory)
            seconds.append(time.perf_counter() - started)
            obs, _, terminated, truncated, _ = env.step(action)
            ended = terminated or truncated
    return _milliseconds(seconds)


def _forward_passes(env: gym.Env[Any, Any], count: int) -> Array:
    """The network alone, on a frame that is already a tensor."""
    policy, seconds = PPO("CnnPolicy", env, n_steps=64, device="cpu").policy, []
    frame = policy.obs_to_tensor(env.reset(seed=0)[0])[0]
    with torch.inference_mode():
        for _ in range(count):
            started = time.perf_counter()
            policy._predict(frame, deterministic=True)
            seconds.append(time.perf_counter() - started)
    return _milliseconds(seconds)


def _do_mpc(env: gym.Env[Any, Any], episodes: int) -> Array:
    """It is given the true state and model."""
    plant: Any = env.unwrapped
    peer, seconds = DoMPC(plant.system.A, plant.system.B, plant.task.Q, plant.task.R, HORIZON), []
    for episode in range(episodes):
        info, ended = env.reset(seed=episode)[1], False
        while not ended:
            _, _, terminated, truncated, info = env.step(peer.act(info["state"]))
            seconds.append(peer.solve_seconds)
            ended = terminated or truncated
    return _milliseconds(seconds)
