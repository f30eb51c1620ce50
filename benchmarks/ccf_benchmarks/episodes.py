"""Run a policy on seeded episodes, and add up their costs."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from ccf_agents.core.arrays import Array
from ccf_agents.data.excitation import Policy

FILMED_STEPS = 100


class Outcome(NamedTuple):
    costs: Array  # (episodes,) minus each one's return
    actions: Array  # (steps, inputs) of the first episode, from which it can be filmed again


def play_batch(envs: VectorEnv[Any, Any, Any], policy: Policy, seed: int) -> Outcome:
    """One episode in each copy, all at once, seeded `seed`, `seed` + 1, and so on."""
    obs, _ = envs.reset(seed=seed)
    costs, running = np.zeros(envs.num_envs), np.ones(envs.num_envs, dtype=np.bool_)
    memory, actions = None, []
    while running.any():
        action, memory = policy.predict(obs, state=memory, deterministic=True)
        if running[0]:
            actions.append(np.array(action[0]))
        obs, rewards, terminated, truncated, _ = envs.step(action)
        costs -= np.where(running, rewards, 0.0)
        running &= ~(terminated | truncated)
    return Outcome(costs, np.array(actions[:FILMED_STEPS]))


def play_singly(env: gym.Env[Any, Any], policy: Policy, episodes: int, seed: int) -> Outcome:
    """The same episodes one after another, for a policy that takes no batches."""
    costs, actions = np.zeros(episodes), []
    for episode in range(episodes):
        obs, _ = env.reset(seed=seed + episode)
        memory, ended = None, False
        while not ended:
            action, memory = policy.predict(obs, state=memory, deterministic=True)
            if episode == 0:
                actions.append(np.array(action))
            obs, reward, terminated, truncated, _ = env.step(action)
            costs[episode] -= float(reward)
            ended = terminated or truncated
    return Outcome(costs, np.array(actions[:FILMED_STEPS]))
