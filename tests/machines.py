"""Small machines, each from its textbook equations, and an env that measures and rewards one."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import gymnasium as gym
import numpy as np

from ccf_agents import collect

G = 9.81


def cart_pole(q, v, u, cart=1.0, bob=0.3, length=0.6):
    """The angle is from upright."""
    sin, cos = np.sin(q[1]), np.cos(q[1])
    push = 10 * u[0] - 0.5 * v[0] + bob * sin * (length * v[1] ** 2 - G * cos)
    ahead = push / (cart + bob * sin**2)
    return np.array([ahead, (G * sin - ahead * cos) / length])


def arm(q, v, u, gravity=G):
    """Unit masses on two links of half a metre. The shoulder's angle is from hanging."""
    sin, cos = np.sin(q[1]), np.cos(q[1])
    inertia = np.array([[3 + 2 * cos, 1 + cos], [1 + cos, 1]]) / 4
    coriolis = sin * np.array([-v[1] * (2 * v[0] + v[1]), v[0] ** 2]) / 4
    weight = gravity / 2 * (np.sin(q[0] + q[1]) + np.array([2 * np.sin(q[0]), 0]))
    return np.linalg.solve(inertia, 4 * u - 0.2 * v - coriolis - weight)


def acrobot(q, v, u):
    return arm(q, v, np.array([0, u[0]]))


def pendulum(q, v, u):
    """The angle is from upright, and the motor cannot lift it at once."""
    return G * np.sin(q) - 0.1 * v + 4 * u


def wrap(angle):
    return (angle + np.pi) % (2 * np.pi) - np.pi


@dataclass(eq=False)
class Machine(gym.Env):
    """Its state is positions, then speeds. It starts within `spread` of `start`, nearly still."""

    accelerations: Callable
    start: tuple
    sensor: Callable = lambda q, v: q
    reward: Callable = lambda q, v, u: 0.0
    inputs: int = 1
    spread: object = 0.05
    noise: object = 0.0
    dt: float = 0.05
    delay: int = 0
    rail: float = np.inf
    """The first coordinate stops dead this far from zero."""

    def __post_init__(self):
        self.action_space = gym.spaces.Box(-1, 1, (self.inputs,), np.float32)
        shape = np.shape(self.sensor(np.array(self.start), np.array(self.start)))
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape, np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        q, v = self.np_random.uniform(-1, 1, (2, len(self.start)))
        self.state = np.concatenate([self.start + self.spread * q, 0.05 * v])
        self._queue = [np.zeros(self.inputs)] * self.delay
        return self._seen(), {}

    def step(self, action):
        reward = float(self.reward(*np.split(self.state, 2), action))
        self._queue.append(np.asarray(action, dtype=float))
        self.state = self.moved(self.state, self._queue.pop(0))
        if abs(self.state[0]) > self.rail:
            self.state[[0, len(self.start)]] = np.sign(self.state[0]) * self.rail, 0.0
        return self._seen(), reward, False, False, {}

    def moved(self, state, u):
        """Two steps of the classical Runge-Kutta rule."""
        size, h = len(self.start), self.dt / 2

        def slope(z):
            return np.concatenate([z[size:], self.accelerations(z[:size], z[size:], u)])

        for _ in range(2):
            a = slope(state)
            b = slope(state + h / 2 * a)
            c = slope(state + h / 2 * b)
            state = state + h / 6 * (a + 2 * b + 2 * c + slope(state + h * c))
        return state

    def _seen(self):
        seen = np.array(self.sensor(*np.split(self.state, 2)), dtype=float)
        return seen + self.noise * self.np_random.normal(size=seen.shape)


class Held:
    """A policy of random inputs, each held for some steps."""

    def __init__(self, inputs, steps):
        self._inputs, self._steps, self._rng = inputs, steps, np.random.default_rng(0)

    def predict(self, obs, state=None, episode_start=None, deterministic=True):
        if state is None or self._rng.random() < 1 / self._steps:
            state = self._rng.uniform(-1, 1, (1, self._inputs))
        return state, state


def shaken(machine, steps=600, hold=6, episode_steps=50, seed=0):
    """Rollouts under held random inputs."""
    policy = Held(machine.inputs, hold)
    rollouts = collect(machine, steps, seed, policy=policy, dither=0, episode_steps=episode_steps)
    return rollouts if rollouts.rewards.any() else replace(rollouts, rewards=None)
