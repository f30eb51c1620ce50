"""The oracle and the recovery scores of the suite's mechanisms."""

import gymnasium as gym
import numpy as np
import pytest

from ccf_agents import collect, fit
from ccf_benchmarks import IdleAgent, Oracle, cost_ratio, episode_costs, score_model
from ccf_benchmarks.true_mechanism import as_mechanism, per_step


def make(name, **options):
    return gym.make(f"CCF-{name}-v0", obs_type="state", **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("CartPole", {"pole_mass": 0.7, "start": "anywhere"}),
        ("Acrobot", {"length": (0.6, 1.1)}),
        ("Arm", {"links": 3, "gravity": 5}),
    ],
)
def test_the_oracles_equations_are_the_envs(name, options):
    env, rng = make(name, **options), np.random.default_rng(0)
    system = env.unwrapped.system
    states = np.array([env.reset(seed=seed)[1]["state"] for seed in range(20)])
    states[:, system.positions :] = rng.uniform(-2, 2, (20, system.joints))
    actions, units = rng.uniform(-1, 1, (20, system.inputs)), per_step(system)
    planned = as_mechanism(system).step(states * units, actions)
    np.testing.assert_allclose(planned, system.step(states, actions) * units, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "options", "steps"), [("CartPole", {}, 80), ("Arm", {"sparse": True, "delay": 1}, 40)]
)
def test_the_oracle_gets_to_the_top_reward(name, options, steps):
    env = make(name, **options)
    oracle, obs, memory, rewards = Oracle(env), env.reset(seed=100)[0], None, []
    for _ in range(steps):
        action, memory = oracle.predict(obs, memory)
        obs, reward, *_ = env.step(action)
        rewards.append(reward)
    assert rewards[0] < 0.01
    assert min(rewards[-10:]) > 0.95


def test_a_cost_ratio_counts_what_rewards_fall_short_of_1():
    env = make("Arm", max_episode_steps=15)
    idle, best = (15 + episode_costs(env, each, 1)[0] for each in (IdleAgent(env), Oracle(env)))
    assert cost_ratio(env, IdleAgent(env), 1) == pytest.approx(idle / best)
    assert idle > best


def test_recovery_forgives_an_angles_sign_and_zero_but_not_its_noise():
    def read(noise):
        rng, plant = np.random.default_rng(0), make("Arm", links=1, gravity=2)

        def encoders(obs):
            angle = np.angle(np.exp(1j * (1 - obs[0]) + 1j * noise * rng.normal()))
            return np.array([angle, *(3 * obs[:0:-1])])

        space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float64)
        return gym.wrappers.TransformObservation(plant, encoders, space)

    rollouts = collect(read(1e-4), 600, episode_steps=40)
    model = fit(rollouts, dynamics="auto", view="auto", periodic="auto")
    clean, noisy = score_model(read(0.0), model, 10), score_model(read(0.05), model, 10)
    assert clean.angle_error < 1e-6
    assert clean.mcc > 0.9999
    assert clean.pole_error < 0.01
    assert noisy.angle_error == pytest.approx(0.05, rel=0.15)
