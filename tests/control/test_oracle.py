import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import minimize

from ccf_benchmarks.oracle import Oracle
from ccf_benchmarks.pendulum_optimum import PendulumOptimum
from ccf_benchmarks.scoring import IdleAgent, RandomAgent, episode_costs
from ccf_gym.registry import ENV_IDS


def make(env_id, **options):
    return gym.make(env_id, obs_type="state", **options)


def optimum_of_episode(env, seed):
    """The least cost that L-BFGS finds over all the episode's actions, from doing nothing."""
    start, plant = env.reset(seed=seed)[1]["state"], env.unwrapped
    steps, delay, inputs = env.spec.max_episode_steps, plant.options.delay, plant.system.inputs
    goals, nudges = plant.future_goals(steps), 1e-6 * np.eye(steps * inputs + 1, steps * inputs)

    def cost_and_gradient(stacked):
        actions = (stacked + nudges).reshape(-1, steps, inputs)
        states, costs = np.tile(start, (len(actions), 1)), 0.0
        for step in range(steps):
            applied = actions[:, step - delay] * (step >= delay)
            costs = costs + plant.task.cost(states - goals[step], applied)
            states = plant.system.step(states, applied + plant.options.disturbance)
        return costs[-1], (costs[:-1] - costs[-1]) / 1e-6

    idle = np.zeros(steps * inputs)
    options = {"maxiter": 150, "maxcor": 30, "ftol": 1e-7}
    bounds = [(-1, 1)] * len(idle)
    return minimize(cost_and_gradient, idle, jac=True, bounds=bounds, options=options).fun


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
    (cost,) = episode_costs(env, Oracle(env), 1, seed=1)
    assert 0.99 < cost / optimum_of_episode(env, seed=1) < 1.005


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_doing_nothing_costs_three_times_the_oracle(env_id):
    env = make(env_id)
    episodes = 3 if "Nonlinear" in env_id else 6
    idle, best = (episode_costs(env, a, episodes, seed=0) for a in (IdleAgent(env), Oracle(env)))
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
