"""World models made from true plants, with a noisy sensor in place of an encoder."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from scipy.linalg import block_diag

from ccf_agents.control.problem import Problem
from ccf_agents.core.costs import QuadraticCost
from ccf_agents.core.dynamics import LinearDynamics, Sensor
from ccf_agents.core.spaces import wrap
from ccf_agents.model.reward.fit import fit_reward
from ccf_gym.systems import LinearSystem


@dataclass
class StandIn:
    """Its observations are the `encode` values already."""

    planning_dynamics: object
    sensor: Sensor
    latent_covariance: np.ndarray
    cost: object
    action_bounds: tuple
    angles: np.ndarray
    familiar: float = 1e3

    @property
    def observation_shape(self):
        return (len(self.sensor.C),)

    def encode(self, observations):
        return np.asarray(observations, dtype=float)

    def inspect(self, observations):
        return self.encode(observations), np.abs(observations).max(axis=1) / self.familiar


def stand_in(dynamics, covariance, inputs, cost=None, *, C=None, noise=0.0, process_noise=None):
    size = len(covariance)
    C = np.eye(size) if C is None else C
    sensor = Sensor(
        C,
        np.zeros((len(C), inputs)),
        np.zeros(len(C)),
        noise**2 * np.diag(np.diag(C @ covariance @ C.T)),
        np.zeros((size, size)) if process_noise is None else process_noise,
        np.zeros(size),
        covariance,
    )
    bounds = -np.ones(inputs), np.ones(inputs)
    return StandIn(dynamics, sensor, covariance, cost, bounds, np.zeros(size, dtype=bool))


def linear(A, B, offset=0.0):
    A = np.array(A, dtype=float)
    return LinearDynamics(A, np.array(B, dtype=float), np.zeros(len(A)) + offset)


def problem_of(dynamics, bound=1.0, **changes):
    size, inputs = dynamics.B.shape
    high = np.full(inputs, bound)
    return Problem(dynamics, -high, high, np.zeros(size), np.eye(size), **changes)


def spring(**sensor):
    """A lightly damped mass on a spring, in (position, velocity); u = 0.3 holds it at 1."""
    dynamics = linear([[0.85, 0.48], [-0.58, 0.81]], [[0.5], [0.58 / 0.3]])
    return stand_in(dynamics, np.eye(2), 1, QuadraticCost(np.eye(2), 0.01), **sensor)


class Blurred(gym.ObservationWrapper):
    """Adds noise, as a share of each coordinate's spread, to the states that an env shows."""

    def __init__(self, env, noise):
        super().__init__(env)
        self.size = noise * env.unwrapped.task.spread
        self.rng = np.random.default_rng(0)

    def observation(self, obs):
        if isinstance(obs, dict):
            return obs | {"observation": self.observation(obs["observation"])}
        return obs + self.size * self.rng.normal(size=obs.shape)


def env_and_model(env_id, noise=0.0, **kwargs):
    """An env that shows its state with noise, and its true model, with any delay queue."""
    env = gym.make(f"ccf_gym:{env_id}", obs_type="state", **kwargs)
    system, task, options = env.unwrapped.system, env.unwrapped.task, env.unwrapped.options
    size, inputs, queued = system.size, system.inputs, options.delay * system.inputs
    dynamics = system
    if isinstance(system, LinearSystem):
        whole = block_diag(np.hstack([system.A, system.B]), np.eye(queued))
        dynamics = linear(whole[:, :-inputs], whole[:, -inputs:])
    process = np.zeros(size + queued)
    process[system.input_rows] = options.process_noise**2
    model = stand_in(
        dynamics,
        block_diag(task.start @ task.start.T / 3, np.eye(queued) / 3),
        inputs,
        QuadraticCost(block_diag(task.Q, np.zeros((queued, queued))), task.R),
        C=np.eye(size, size + queued),
        noise=noise,
        process_noise=np.diag(process),
    )
    return (Blurred(env, noise) if noise else env), model


class AngleOnly(gym.ObservationWrapper):
    """Pendulum-v1 as an encoder might report it: a noisy angle, mirrored and turned."""

    SIGN, TURN, NOISE = -1.0, 2.2, 0.01

    def __init__(self, seed=0):
        super().__init__(gym.make("Pendulum-v1"))
        self.observation_space = gym.spaces.Box(-np.pi, np.pi, (1,), np.float64)
        self.rng = np.random.default_rng(seed)

    def observation(self, obs):
        angle = self.SIGN * np.arctan2(obs[1], obs[0]) + self.TURN
        return wrap(angle + self.NOISE * self.rng.normal(size=1))


class SwingDynamics:
    """The latent is (angle[t-1], angle[t]) as `AngleOnly` shows them. It knows no speed limit."""

    PULL, PUSH = 15 * 0.05**2, AngleOnly.SIGN * 3 * 0.05**2

    def step(self, latent, action):
        before, now = latent[..., 0], latent[..., 1]
        change = self.PULL * np.sin(now - AngleOnly.TURN) + self.PUSH * action[..., 0]
        return np.stack([now, 2 * now - before + change], axis=-1)

    def linearize(self, latent, action):
        A = np.zeros((*latent.shape[:-1], 2, 2)) + np.array([[0, 1], [-1, 2]])
        A[..., 1, 1] += self.PULL * np.cos(latent[..., 1] - AngleOnly.TURN)
        return A, np.zeros((*latent.shape[:-1], 2, 1)) + np.array([[0], [self.PUSH]])


def pendulum_model(seed=0, transitions=2000):
    """True dynamics, and a reward learned from noisy angles under random torques."""
    env, rng, rows = AngleOnly(seed), np.random.default_rng(seed), []
    for _ in range(transitions // 20):
        now, before = env.reset(seed=int(rng.integers(2**31)))[0][0], None
        for torque in rng.uniform(-2, 2, (20, 1)):
            obs, reward, *_ = env.step(torque)
            if before is not None:
                rows.append([now - wrap(now - before), now, torque[0], reward])
            before, now = now, obs[0]
    latents, actions, rewards = np.hsplit(np.array(rows), [2, 3])
    angles, held_out = np.ones(2, dtype=bool), np.arange(len(rows)) >= 0.85 * len(rows)
    sensor = Sensor(
        np.array([[0.0, 1.0]]),
        np.zeros((1, 1)),
        np.zeros(1),
        np.array([[AngleOnly.NOISE**2]]),
        np.diag([0.0, 0.002**2]),
        np.zeros(2),
        np.pi**2 / 3 + np.diag([0.05**2 / 3, 0.0]),
        angles=True,
    )
    cost = fit_reward(latents, actions, rewards[:, 0], held_out, angles)
    bounds = np.array([-2.0]), np.array([2.0])
    return StandIn(SwingDynamics(), sensor, np.cov(latents.T), cost, bounds, angles)
