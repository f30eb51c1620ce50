from functools import lru_cache

import gymnasium as gym
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize

from ccf_agents.control import ControlSettings
from ccf_benchmarks import IdleAgent, RandomAgent, episode_costs
from ccf_benchmarks.oracle import Oracle
from ccf_benchmarks.pendulum_optimum import PendulumOptimum
from ccf_gym.registry import CANONICAL


def make(env_id, **options):
    return gym.make(env_id, obs_type="state", **options)


def optimum_of_episode(env, seed):
    """The least cost that SLSQP finds for a whole episode, with no planner and no simulation.

    In canonical form each chain is a window over one signal. The unknowns are those signals,
    from which states and inputs follow directly.
    """
    state, plant = env.reset(seed=seed)[1]["state"], env.unwrapped
    system, push, delay = plant.system, plant.options.disturbance, plant.options.delay
    goals, waiting = plant.future_goals(env.spec.max_episode_steps), 0.0
    for goal in goals[:delay]:
        waiting += plant.task.state_cost(state - goal)
        state = system.step(state, np.full(system.inputs, push))
    steps, unit = len(goals) - delay, plant.task.spread[system.input_rows]

    def cost_and_margins(unknowns):
        signals = unknowns.reshape(-1, steps, system.inputs) * unit
        chains = []
        for index, first in enumerate(np.split(state, system.input_rows[:-1] + 1)):
            signal = np.hstack([np.tile(first, (len(signals), 1)), signals[..., index]])
            chains.append(sliding_window_view(signal, len(first), axis=1))
        states = np.concatenate(chains, axis=-1)
        actions = system.action_towards(states[:, :-1], states[:, 1:]) - push
        costs = plant.task.cost(states[:, :-1] - goals[delay:], actions).sum(axis=1)
        actions = actions.reshape(len(signals), -1)
        return np.column_stack([costs, 1 - actions, 1 + actions])

    def value(x):
        return cost_and_margins(x)[0]

    @lru_cache(1)
    def slopes(x):
        return (cost_and_margins(x + 1e-7 * np.eye(len(x))) - value(np.array(x))).T.copy() / 1e-7

    margins = {"type": "ineq", "fun": lambda x: value(x)[1:], "jac": lambda x: slopes(tuple(x))[1:]}
    found = minimize(
        lambda x: value(x)[0],
        np.zeros(steps * system.inputs),
        jac=lambda x: slopes(tuple(x))[0],
        constraints=margins,
        method="SLSQP",
        tol=1e-5,
    )
    return waiting + found.fun if found.success else np.nan


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("CCF-Nonlinear-n2d2-v0", {}),
        ("CCF-Nonlinear-n3d2-v0", {}),
        ("CCF-Duffing-v0", {}),
        ("CCF-Duffing-v0", {"task": "setpoint", "delay": 1}),
        ("CCF-Linear-n2d1-v0", {"task": "reference", "delay": 2, "disturbance": 0.1}),
        ("CCF-Docking-v0", {}),
    ],
)
def test_the_oracle_matches_an_optimiser_of_the_whole_episode(env_id, options):
    env = make(env_id, **options)
    (cost,) = episode_costs(env, Oracle(env), 1, seed=9)
    assert 0.999 < cost / optimum_of_episode(env, seed=9) < 1.005


@pytest.mark.parametrize("env_id", [entry.id for entry in CANONICAL])
def test_doing_nothing_costs_three_times_the_oracle(env_id):
    env = make(env_id)
    episodes = 3 if "Nonlinear" in env_id else 6
    agents = IdleAgent(env), Oracle(env, ControlSettings(iterations=1))  # quick, and no better
    idle, best = (episode_costs(env, agent, episodes, seed=0) for agent in agents)
    assert idle.mean() > 3 * best.mean()


def test_seeing_positions_only_it_waits_for_the_second_frame():
    env = make("CCF-MassSpring-v0", view="position")
    oracle, (obs, _) = Oracle(env), env.reset(seed=0)
    first, memory = oracle.predict(obs)
    assert first == 0
    assert oracle.predict(obs, memory)[0] != 0
    assert oracle.predict(obs[None], memory, episode_start=[True])[0].tolist() == [[0.0]]


def test_the_oracle_refuses_an_env_whose_truth_it_lacks():
    with pytest.raises(TypeError, match="CCF env"):
        Oracle(gym.make("Pendulum-v1"))


def test_the_random_agent_is_seeded_and_fills_the_bounds():
    env = gym.make("Pendulum-v1")
    first, second = (RandomAgent(env, 1).predict(np.zeros((200, 3)))[0] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert first.shape == (200, 1)
    assert -2 <= first.min() < -1.9 < 1.9 < first.max() <= 2


def test_value_iteration_plans_on_gymnasiums_own_pendulum():
    env, rng = gym.make("Pendulum-v1"), np.random.default_rng(0)
    optimum = PendulumOptimum(env, resolution=20)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 21)] * 2, indexing="ij"), -1).reshape(-1, 2)
    env.reset(seed=0)
    for angle, speed, torque in rng.uniform(-1, 1, (50, 3)) * [np.pi, 8, 2]:
        env.unwrapped.state = np.array([angle, speed])
        obs, reward, *_ = env.step([torque])
        costs, nodes, shares = optimum._transitions(angle, speed, np.array([torque]))
        expected = [np.arctan2(obs[1], obs[0]) / np.pi, obs[2] / 8]
        assert costs[0] == pytest.approx(-reward)
        np.testing.assert_allclose(shares[0] @ grid[nodes[0]], expected, atol=1e-6)
