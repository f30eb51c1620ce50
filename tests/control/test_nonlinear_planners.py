from dataclasses import replace

import numpy as np
import pytest

from ccf_agents.control import ControlSettings, MPCAgent, QuadraticCost
from ccf_agents.control.curvature import expand
from ccf_agents.control.planners.qp import QPPlanner
from ccf_agents.control.planners.sqp import SQPPlanner
from ccf_agents.control.problem import Problem, SoftLimits
from ccf_benchmarks.pendulum_optimum import PendulumOptimum
from ccf_benchmarks.scoring import episode_costs
from stand_ins import AngleOnly, SwingDynamics, linear, pendulum_model, problem_of, spring, stand_in


@pytest.fixture(scope="module")
def pendulum():
    return pendulum_model()


@pytest.mark.parametrize("opaque", [False, True])
def test_on_a_linear_plant_it_agrees_with_the_linear_planner(opaque):
    soft = SoftLimits(5 * np.eye(1, 2, 1), np.array([-2.0]), np.array([np.inf]))
    problem = problem_of(spring().planning_dynamics, 0.3, rate=np.array([0.2]), soft=soft)
    cost, start = QuadraticCost(np.eye(2), 0.1, latent=[0.3, 0.1]), np.array([2.0, 0.0])
    given = (lambda latent, action: cost(latent, action)) if opaque else cost
    planner = SQPPlanner(problem, given, ControlSettings(iterations=10, samples=0))
    expected = QPPlanner(problem, cost).plan(start, problem.bounds).trajectory[:-1]
    found = planner.plan(start, problem.bounds).trajectory[:-1]
    np.testing.assert_allclose(found, expected, atol=2e-4)


def test_finite_differences_give_the_convex_part_of_the_hessian():
    def cost(latent, action):
        return np.exp(latent[..., 0] + 2 * latent[..., 1]) - action[..., 0] ** 2

    g, W = expand(problem_of(spring().planning_dynamics), cost, np.array([[0.0, 0.0, 0.5]]))
    np.testing.assert_allclose(2 * g[0], [1, 2, -1], atol=1e-4)
    np.testing.assert_allclose(2 * W[0], [[1, 2, 0], [2, 4, 0], [0, 0, 0]], atol=1e-2)


def test_lags_of_an_angle_wrap_together():
    one = np.ones(1)
    problem = Problem(SwingDynamics(), -one, one, np.zeros(2), np.eye(2), angles=np.ones(2, bool))
    offset = problem.space.difference(np.array([3.1, 3.2]) + 4 * np.pi, np.zeros(2))
    np.testing.assert_allclose(offset, np.array([3.1, 3.2]) - 2 * np.pi)


def test_it_swings_up_a_pendulum_nearly_as_well_as_value_iteration(pendulum):
    env = AngleOnly()
    best = episode_costs(env, PendulumOptimum(env, resolution=150), 4, seed=103)
    costs = episode_costs(env, MPCAgent(pendulum), 4, seed=103)
    assert best.max() > 200  # so one of them takes more than one swing
    assert 0.99 < costs.sum() / best.sum() < 1.03


def test_it_swings_up_to_a_goal_frame_without_any_reward(pendulum):
    env, agent = AngleOnly(), MPCAgent(replace(pendulum, cost=None))
    agent.set_goal([AngleOnly.TURN])
    env.reset(seed=0)
    env.unwrapped.state, obs, memory = np.array([np.pi, 0.0]), env.observation([-1, 0]), None
    for _ in range(130):
        action, memory = agent.predict(obs, memory)
        obs, reward, *_ = env.step(action)
    assert reward > -0.02


def test_the_search_is_deterministic(pendulum):
    hanging = np.array([AngleOnly.TURN - np.pi])
    plans = [MPCAgent(pendulum).predict(hanging)[1][0].plan.trajectory for _ in range(2)]
    np.testing.assert_array_equal(*plans)


@pytest.mark.parametrize(("samples", "well"), [(0, -1.0), (64, 1.0)])
def test_the_search_leaves_a_shallow_well_for_a_deep_one(samples, well):
    def cost(latent, action):
        x = latent[..., 0]
        return 3 * (x**2 - 1) ** 2 + 0.1 * (x - 1) ** 2 + 0.01 * action[..., 0] ** 2

    dynamics = linear([[1.0]], [[0.1]])
    agent = MPCAgent(stand_in(dynamics, np.eye(1), 1), cost, samples=samples, horizon=10)
    latent, memory = np.array([-1.0]), None
    for _ in range(40):
        action, memory = agent.predict(latent, memory)
        latent = dynamics.step(latent, action)
    assert latent[0] == pytest.approx(well, abs=0.1)
