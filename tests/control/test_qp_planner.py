import control
import numpy as np
import pytest
from scipy.optimize import LinearConstraint, lsq_linear, minimize

from ccf_agents.control.planners.qp import QPPlanner
from ccf_agents.control.problem import Problem, SoftLimits
from ccf_agents.control.riccati import stationary_regulator
from ccf_agents.core.costs import QuadraticCost
from stand_ins import linear, problem_of


def random_plant(seed, radius=1.0, offset=0.0):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(4, 4))
    A *= radius / np.abs(np.linalg.eigvals(A)).max()
    return linear(A, rng.normal(size=(4, 2)), offset), rng.normal(size=4)


def simulate(dynamics, latent, actions):
    latents = [latent]
    for action in actions:
        latents.append(dynamics.step(latents[-1], action))
    return np.array(latents)


def least_squares_form(dynamics, cost, start, steps, P, reference=None):
    """(M, b) such that the cost of the stacked actions U is |MU - b|², by simulation alone."""

    def residuals(stacked):
        actions = stacked.reshape(steps, -1)
        latents = simulate(dynamics, start, actions)
        errors = np.hstack([latents[:-1], actions])
        errors -= cost.centre if reference is None else reference
        return np.append(errors @ np.linalg.cholesky(cost.W), latents[-1] @ np.linalg.cholesky(P))

    axes = np.eye(steps * len(cost.R))
    free = residuals(0 * axes[0])
    return np.array([residuals(axis) - free for axis in axes]).T, -free


COST = QuadraticCost(np.eye(4), 0.1 * np.eye(2))


@pytest.mark.parametrize(("radius", "horizon"), [(0.8, 1), (1.0, 20), (3.0, 20), (3.0, 200)])
def test_without_limits_it_is_the_lqr(radius, horizon):
    dynamics, start = random_plant(0, radius)
    cost = QuadraticCost(np.eye(4), np.eye(2), N=0.2 * np.eye(4, 2))
    problem = problem_of(dynamics, 1e3, horizon=horizon)
    K, *_ = control.dlqr(dynamics.A, dynamics.B, cost.Q, cost.R, cost.N)
    plan = QPPlanner(problem, cost).plan(start, problem.bounds)
    np.testing.assert_allclose(plan.action, -K @ start, rtol=2e-3)


def test_the_riccati_controller_earns_its_predicted_cost():
    dynamics, start = random_plant(1, 1.2)
    problem = problem_of(dynamics, 100.0)
    planner, latent, total = QPPlanner(problem, COST), start, 0.0
    for _ in range(100):
        action = planner.plan(latent, problem.bounds).action
        total += COST(latent, action)
        latent = dynamics.step(latent, action)
    P = stationary_regulator(np.hstack([dynamics.A, dynamics.B]), COST.W, np.ones(6)).P
    assert total == pytest.approx(start @ P @ start, rel=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_with_bounds_it_agrees_with_bounded_least_squares(seed):
    dynamics, start = random_plant(seed, 1.05)
    problem = problem_of(dynamics, 0.2)
    _, P, _ = control.dlqr(dynamics.A, dynamics.B, COST.Q, COST.R)
    M, b = least_squares_form(dynamics, COST, 3 * start, 20, P)
    expected = lsq_linear(M, b, (-0.2, 0.2), method="bvls").x
    plan = QPPlanner(problem, COST).plan(3 * start, problem.bounds)
    assert np.isclose(np.abs(expected), 0.2).sum() > 3
    np.testing.assert_allclose(plan.trajectory[:-1, 4:].ravel(), expected, atol=1e-5)


def test_with_rate_and_soft_limits_it_agrees_with_slsqp():
    dynamics, start = random_plant(2, 0.9)
    soft = SoftLimits(3 * np.eye(1, 4), np.array([-0.1]), np.array([0.1]))
    problem = problem_of(dynamics, 0.5, horizon=8, rate=np.array([0.1, 0.2]), soft=soft)
    _, P, _ = control.dlqr(dynamics.A, dynamics.B, COST.Q, COST.R)
    M, b = least_squares_form(dynamics, COST, start, 8, P)

    def excess(stacked):
        return soft.excess(simulate(dynamics, start, stacked.reshape(8, 2))[1:])

    rate = np.tile(problem.rate, 8)
    expected = minimize(
        lambda U: ((M @ U - b) ** 2).sum() + problem.cost_scale(COST.W) * (excess(U) ** 2).sum(),
        np.zeros(16),
        method="SLSQP",
        bounds=[(-0.5, 0.5)] * 16,
        constraints=LinearConstraint(np.eye(16) - np.eye(16, k=-2), -rate, rate),
        options={"ftol": 1e-12, "maxiter": 300},
    ).x
    plan = QPPlanner(problem, COST).plan(start, problem.bounds)
    assert np.abs(excess(expected)).max() > 0.01
    np.testing.assert_allclose(plan.trajectory[:-1, 4:].ravel(), expected, atol=1e-4)


def test_a_short_horizon_is_optimal_for_a_reference_that_is_no_trajectory():
    dynamics, start = random_plant(3, 0.9, offset=0.3)
    reference = np.random.default_rng(0).normal(size=(3, 6))
    held = reference.take(np.arange(80), axis=0, mode="clip")
    M, b = least_squares_form(dynamics, COST, start, 80, np.eye(4), held)
    problem = problem_of(dynamics, 50.0, horizon=2)
    plan = QPPlanner(problem, COST).plan(start, problem.bounds, reference=reference)
    np.testing.assert_allclose(plan.action, np.linalg.lstsq(M, b)[0][:2], atol=1e-5)


@pytest.mark.parametrize(("unit", "price"), [(1e-7, 1e-12), (1e7, 1.0), (1.0, 1e12)])
def test_units_and_offsets_change_nothing(unit, price):
    dynamics, start = random_plant(0, 1.05)
    plain = problem_of(dynamics, 0.2)
    expected = QPPlanner(plain, COST).plan(start, plain.bounds).trajectory[:-1, 4:]
    middle, half = np.full(2, 50 * unit), 0.2 * unit
    scaled = linear(dynamics.A, dynamics.B / unit, -dynamics.B @ middle / unit)
    problem = Problem(scaled, middle - half, middle + half, np.zeros(4), np.eye(4))
    cost = QuadraticCost(price * COST.Q, price * COST.R / unit**2, action=middle)
    actions = QPPlanner(problem, cost).plan(start, problem.bounds).trajectory[:-1, 4:]
    np.testing.assert_allclose((actions - middle) / unit, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("A", "B", "weights"),
    [
        ([[1, 1], [0, 1]], [[0], [1]], [1, 0]),
        ([[0.9, 0], [0, 1]], [[1], [1]], [1, 0]),
        ([[1.1, 1], [0, 0]], [[0], [1]], [1, 0]),
        ([[1.1, 0], [0, 1]], [[1], [0]], [1, 1]),
        ([[1.1, 0], [0, 1.05]], [[1], [0]], [1, 1]),
    ],
    ids=["rigid body", "unseen integrator", "delay", "fixed mode", "runaway mode"],
)
def test_degenerate_plants_and_free_inputs_still_bring_the_first_latent_home(A, B, weights):
    dynamics = linear(A, B)
    problem = problem_of(dynamics)
    planner, latent = QPPlanner(problem, QuadraticCost(np.diag(weights), 0.0)), np.ones(2)
    for _ in range(15):
        plan = planner.plan(latent, problem.bounds)
        assert plan.solved
        latent = dynamics.step(latent, plan.action)
    assert abs(latent[0]) < 1e-4


def test_a_nan_latent_is_a_failure():
    dynamics, _ = random_plant(0)
    problem = problem_of(dynamics)
    assert not QPPlanner(problem, COST).plan(np.full(4, np.nan), problem.bounds).solved
