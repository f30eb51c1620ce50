"""Agents and encoders as a user would write them."""

import os
import time
from pathlib import Path

import numpy as np


class Constant:
    def __init__(self, action):
        self.action = action

    def predict(self, obs, state=None, episode_start=None, deterministic=True):
        return self.action, None


def constant(env, transitions, seed, value=0.0, extra_steps=0):
    action = np.full(env.action_space.shape, value, dtype=np.float32)
    assert env.reset(seed=seed)[1] == {}
    for _ in range(transitions + extra_steps):
        assert env.step(action)[4] == {}
    return Constant(action)


def raising(env, transitions, seed):
    raise RuntimeError("no luck")


def dying(env, transitions, seed):
    os._exit(7)


def stalling(env, transitions, seed, folder=""):
    """Notes each start in `folder`. The first run of seed 1 waits to be killed."""
    with Path(folder, "starts").open("a") as starts:
        print(seed, file=starts)
    marker = Path(folder, "stalled")
    if seed == 1 and not marker.exists():
        marker.touch()
        time.sleep(300)
    return constant(env, transitions, seed)


def pixels(rollouts, orders, seed, count=8):
    """The first principal components of the raw frames."""
    values = rollouts.observations[:, ::2, ::2, 0].reshape(len(rollouts.observations), -1) / 255
    basis = np.linalg.svd(values - values.mean(0), full_matrices=False)[2][:count].T
    return lambda frames: frames[:, ::2, ::2, 0].reshape(len(frames), -1) / 255 @ basis
