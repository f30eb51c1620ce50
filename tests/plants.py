"""Small plants simulated here, so that tests of the learner do not lean on our envs."""

import gymnasium as gym
import numpy as np

from ccf_agents import Rollouts


def simulate(step, size, inputs, episodes=100, steps=20, seed=0, bounds=(-1, 1), spread=1.0):
    """States (episodes, steps + 1, size) and actions under uniform random inputs."""
    rng = np.random.default_rng(seed)
    actions = rng.uniform(*bounds, (episodes, steps, inputs))
    states = [spread * rng.uniform(-1, 1, (episodes, size))]
    for time in range(steps):
        states.append(step(states[-1], actions[:, time]))
    return np.stack(states, 1), actions


def linear(A, B):
    return lambda z, u: z @ np.transpose(A) + u @ np.transpose(B)


def bent(states):
    """An invertible, nonlinear view of the states, with an offset."""
    size = states.shape[-1]
    turn = np.linalg.qr(np.random.default_rng(5).normal(size=(size, size)))[0]
    turned = states @ turn
    return (np.maximum(turned, 0.4 * turned) + 0.1) @ turn


def observed(observations, actions, **keywords):
    return Rollouts.from_arrays(observations, actions, **keywords)


def flat(values):
    return values.reshape(-1, values.shape[-1])


class Tipping(gym.Env):
    """One unstable signal. The rewards only tell whether it has left [-1, 1]. It draws nothing."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self, living=1, ending=1, pole=1.15):
        self.rewards, self.pole = (living, ending), pole

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lean = self.np_random.uniform(-0.1, 0.1, 1)
        return self.lean, {}

    def step(self, action):
        self.lean = self.pole * self.lean + 0.2 * action + 0.002 * self.np_random.normal()
        fell = bool(abs(self.lean[0]) > 1)
        return self.lean, self.rewards[fell], fell, False, {}


gym.register("Tipping-v0", Tipping, max_episode_steps=100)
