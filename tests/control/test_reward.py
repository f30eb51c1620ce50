import numpy as np
import pytest

from ccf_agents.core.costs import BoundedCost, QuadraticCost, SmoothCost, cost_from_arrays
from ccf_agents.model.reward.fit import fit_reward

N = 2000
HELD_OUT = np.arange(N) >= 1700


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(latents, actions, costs, angles=()):
    return fit_reward(latents, actions, -costs, HELD_OUT, np.isin(range(latents.shape[1]), angles))


def test_an_exact_quadratic_is_recovered_from_offset_and_nearly_collinear_latents(rng):
    mix, root = 1 + 0.01 * np.eye(3), rng.normal(size=(5, 5))
    latents, actions = 50 + rng.normal(size=(N, 3)) @ mix, rng.uniform([0, -9], [2, 9], (N, 2))
    W = root @ root.T
    true = QuadraticCost(W[:3, :3], W[3:, 3:], N=W[:3, 3:], latent=50.2, action=[1, 2], constant=-4)
    learned = fit(latents, actions, true(latents, actions)).to_arrays()
    for name, expected in true.to_arrays().items():
        np.testing.assert_allclose(learned[name], expected, atol=2e-3, err_msg=name)


def test_errors_that_grow_in_the_tails_spoil_neither_the_minimiser_nor_the_inputs_weight(rng):
    states, actions = rng.normal(size=(N, 6)), rng.uniform(-1, 1, (N, 2))
    costs = (states**2).mean(1) + 0.01 * (actions**2).sum(1)
    errors = 0.01 * (1 + states**2) * rng.standard_t(3, states.shape)
    cost = fit(states + errors + 3, actions, costs)
    assert isinstance(cost, QuadraticCost)
    np.testing.assert_allclose(cost.latent, 3, atol=0.01)
    np.testing.assert_allclose(cost.R, 0.01 * np.eye(2), atol=0.003)
    assert np.abs(cost.N).max() + np.abs(cost.action).max() < 1e-9


def test_latents_and_inputs_that_cost_nothing_still_give_a_convex_cost(rng):
    latents, actions = rng.normal(size=(N, 4)), rng.uniform(-1, 1, (N, 1))
    latents[:, 3] = 2.0
    cost = fit(latents, actions, (latents[:, 0] - 1) ** 2 + 0.02 * rng.normal(size=N))
    np.testing.assert_allclose(cost.Q, np.diag([1, 0, 0, 0]), atol=0.003)
    assert cost.latent[0] == pytest.approx(1, abs=0.01)
    assert 0 < cost.R[0, 0] < 0.01


@pytest.mark.parametrize("samples", [3, 30, N])
def test_constant_rewards_and_few_samples_give_a_finite_cost(rng, samples):
    latents, actions = rng.normal(size=(samples, 2)), rng.normal(size=(samples, 1))
    for angles in (np.zeros(2, bool), np.ones(2, bool)):
        cost = fit_reward(latents, actions, np.ones(samples), np.zeros(samples, bool), angles)
        np.testing.assert_allclose(cost(latents, actions), -1, atol=0.01 if samples > 3 else 1)


@pytest.mark.parametrize(
    "shape",
    [
        lambda z: 1 - np.exp(-((z - 0.5) ** 2).sum(1)) + 0.2 * np.sin(2 * z[:, 0]),
        lambda z: np.abs(z).sum(1),
        lambda z: z[:, 0] + z[:, 1] ** 2,
    ],
    ids=["uneven bump", "absolute", "slope"],
)
def test_other_shapes_get_a_smooth_cost_that_predicts_fresh_samples(rng, shape):
    latents, fresh = rng.uniform(-2, 2, (2, N, 2))
    actions = rng.uniform(-1, 1, (N, 1))
    cost = fit(latents, actions, shape(latents))
    assert isinstance(cost, SmoothCost)
    assert np.std(cost(fresh, actions) - shape(fresh)) < 0.1 * np.std(shape(fresh))


@pytest.mark.parametrize("order", [[0, 1], [1, 0]], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("bowl", [np.square, lambda angle: 1 - np.cos(angle)])
def test_a_cost_of_an_angle_and_its_speed_ignores_whole_turns(rng, order, bowl):
    angle, change = rng.uniform(-np.pi, np.pi, N), rng.normal(0, 0.15, N)
    latents, actions = np.column_stack([angle - change, angle])[:, order] + 2, rng.random((N, 1))
    costs = bowl(angle) + 40 * change**2
    cost = fit(latents + rng.normal(0, 0.003, (N, 2)), actions, costs, angles=[0, 1])
    turned = latents + 2 * np.pi * rng.integers(-3, 3, (N, 2))
    assert np.abs(cost(turned, actions) - costs).mean() < 0.01


def tolerances(latents, actions):
    """Best at 0.4 on the line and 2 on the circle, half a step on, and with no speed or input."""
    x, angle, speed = latents.T
    factors = [
        0.5 + 0.5 * np.exp(-((x - 0.4) ** 2)),
        0.5 + 0.5 * np.cos(angle + speed / 2 - 2),
        0.3 + 0.7 / (1 + 30 * speed**2),
        1 - 0.2 * actions[:, 0] ** 2,
    ]
    return -np.prod(factors, axis=0)


def test_a_bounded_reward_points_to_a_peak_that_no_sample_came_near(rng):
    latents, actions = rng.uniform(-1, 1, (N, 3)) * [2, np.pi, 0.5], rng.uniform(-1, 1, (N, 1))
    latents[np.cos(latents[:, 1] - 2) > 0.5, 1] += np.pi
    cost = fit(latents, actions, tolerances(latents, actions), angles=[1])
    assert isinstance(cost, BoundedCost)
    grid = np.stack(np.meshgrid(np.linspace(-9, 9, 181), np.linspace(0, 6.2, 63), 0), -1)
    grid = grid.reshape(-1, 3)
    np.testing.assert_allclose(grid[cost(grid, np.zeros(1)).argmin()], [0.4, 2, 0], atol=0.01)
    turned = cost(latents + np.array([0, 4 * np.pi, 0]), actions)
    np.testing.assert_allclose(turned, tolerances(latents, actions), atol=0.04)


def test_a_reward_of_one_within_a_region_is_highest_at_its_middle(rng):
    latents, actions = rng.uniform(-2, 2, (N, 2)), rng.uniform(-1, 1, (N, 1))
    cost = fit(latents, actions, -1.0 * (np.abs(latents - [1, -0.5]) < 0.5).all(axis=1))
    best = latents[cost(latents, np.zeros(1)).argmin()]
    np.testing.assert_allclose(best, [1, -0.5], atol=0.15)


def test_costs_survive_being_saved_as_arrays(rng):
    latents, actions = rng.normal(size=(N, 2)), rng.normal(size=(N, 1))
    smooth = fit(latents, actions, np.sin(latents).prod(1), angles=[0])
    bounded = fit(latents, actions, -np.exp(-(latents**2).sum(1)))
    assert (type(smooth), type(bounded)) == (SmoothCost, BoundedCost)
    quadratic = QuadraticCost(np.eye(2), 1, N=0.1, latent=[1, 2], action=3, constant=4)
    for cost in smooth, bounded, quadratic:
        arrays = cost.to_arrays()
        loaded = cost_from_arrays(arrays)
        np.testing.assert_array_equal(loaded(latents, actions), cost(latents, actions))
        with pytest.raises(ValueError, match="a saved cost has the arrays"):
            cost_from_arrays(arrays | {"extra": np.zeros(1)})
    with pytest.raises(ValueError, match="H has shape"):
        cost_from_arrays(smooth.to_arrays() | {"H": np.zeros(7)})


@pytest.mark.parametrize(
    ("Q", "message"),
    [(-np.eye(2), "semi-definite"), (np.ones(2), "square matrix"), ([[np.nan]], "finite")],
)
def test_a_bad_quadratic_is_named(Q, message):
    with pytest.raises(ValueError, match=message):
        QuadraticCost(Q, 1.0)
