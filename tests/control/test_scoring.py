import numpy as np
import pytest

from ccf_benchmarks import IdleAgent, scoring
from ccf_gym.systems.linear import draw_linear
from stand_ins import env_and_model, linear

STATES = np.random.default_rng(0).normal(size=(500, 3))


def test_mcc_is_the_mean_absolute_correlation_without_permutation():
    latents = STATES * [2, -1, 0.3] + 5 + np.random.default_rng(1).normal(size=STATES.shape)
    expected = np.abs(np.diag(np.corrcoef(latents.T, STATES.T), 3)).mean()
    assert scoring.mcc(latents, STATES) == pytest.approx(expected)
    assert scoring.mcc(STATES[:, [1, 2, 0]], STATES) < 0.1
    assert scoring.mcc(STATES * [1, 1, 0] + 0.1, STATES) == pytest.approx(2 / 3)


def test_the_smallest_canonical_correlation_solves_the_eigenproblem():
    rng = np.random.default_rng(1)
    latents = STATES @ rng.normal(size=(3, 3)) + 0.5 * rng.normal(size=STATES.shape)
    S = np.cov(latents.T, STATES.T)
    product = np.linalg.solve(S[:3, :3], S[:3, 3:]) @ np.linalg.solve(S[3:, 3:], S[3:, :3])
    expected = np.sqrt(np.linalg.eigvals(product).real.min())
    assert scoring.smallest_canonical_correlation(latents, STATES) == pytest.approx(expected)


def test_it_exposes_latents_that_know_only_position_where_mcc_does_not():
    states = STATES[:, :1] + 0.05 * STATES[:, 1:]
    assert scoring.mcc(states[:, [0, 0]], states) > 0.99
    assert scoring.smallest_canonical_correlation(states[:, [0, 0]], states) == 0


def test_the_coefficient_error_forgives_each_chains_scale_and_nothing_else():
    true = draw_linear(2, 2, np.random.default_rng(0))
    scale = np.diag([3.0, 3.0, -0.5, -0.5])
    A, B = scale @ true.A @ np.linalg.inv(scale), scale @ true.B
    assert scoring.coefficient_error(A, B, true.A, true.B, (2, 2)) < 1e-12
    assert scoring.pole_error(A, true.A) < 1e-12
    A[true.input_rows] *= 1.1
    assert scoring.coefficient_error(A, B, true.A, true.B, (2, 2)) == pytest.approx(0.1)
    assert scoring.pole_error(np.diag([0.5, 0.1]), np.diag([0.1, 0.8])) == pytest.approx(0.3)


def true_model(**options):
    env, model = env_and_model("CCF-Linear-n3d2-v0", **options)
    model.A, model.B = env.unwrapped.system.A, env.unwrapped.system.B
    return env, model


@pytest.mark.parametrize("options", [{}, {"delay": 1}, {"process_noise": 0.5}])
def test_the_true_model_scores_perfectly_but_for_process_noise(options):
    scores = scoring.score_model(*true_model(**options), episodes=5)
    perfect = scores.mcc, scores.smallest_canonical_correlation, scores.mcc_input_rows
    assert perfect == pytest.approx((1, 1, 1))
    assert (scores.coefficient_error, scores.pole_error) == (0, 0)
    assert (scores.mcc_model < 0.999) == ("process_noise" in options)


def test_the_input_rows_expose_dynamics_that_the_shift_rows_hide():
    env, model = true_model()
    A = model.A.copy()
    A[env.unwrapped.system.input_rows] = 0
    model.planning_dynamics = linear(A, model.B)
    scores = scoring.score_model(env, model, episodes=10)
    assert 1 - scores.mcc_input_rows == pytest.approx(3 * (1 - scores.mcc_model), rel=1e-3)
    assert scores.mcc_input_rows < 0.9


def test_episode_costs_are_the_tasks_cost_on_fixed_episodes():
    env, _ = true_model()
    plant, state, expected = env.unwrapped, env.reset(seed=2**32 + 1)[1]["state"], 0.0
    for _ in range(50):
        expected, state = expected + state @ plant.task.Q @ state, plant.system.A @ state
    assert scoring.episode_costs(env, IdleAgent(env), 2)[1] == pytest.approx(expected)
