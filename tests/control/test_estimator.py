from dataclasses import replace

import numpy as np
import pytest

from ccf_agents.control.estimator import Estimator
from ccf_agents.control.problem import Problem
from ccf_agents.core.dynamics import Sensor
from ccf_agents.core.spaces import wrap
from stand_ins import SwingDynamics, linear, problem_of, spring


def run(estimator, outputs, actions):
    """The last belief, where action k acts between outputs k and k + 1."""
    belief = None
    for shown, action in zip(outputs, [0 * actions[0], *actions], strict=True):
        belief, used = estimator.update(belief, action, shown)
        assert used
    return belief


def test_the_filter_agrees_with_least_squares_over_the_whole_episode():
    rng, steps = np.random.default_rng(0), 8
    dynamics = linear(0.5 * rng.normal(size=(3, 3)), rng.normal(size=(3, 1)), 0.2)
    sensor = Sensor(
        *(rng.normal(size=shape) for shape in [(2, 3), (2, 1), 2]),
        np.diag([0.3, 0.5]),
        0.2 * np.eye(3),
        np.ones(3),
        2 * np.eye(3),
    )
    outputs, actions = rng.normal(size=(steps, 2)), rng.normal(size=(steps - 1, 1))

    def residuals(stacked):
        z = stacked.reshape(steps, 3)
        shown = z @ sensor.C.T + np.vstack([[0], actions]) @ sensor.D.T + sensor.offset
        parts = [
            (z[0] - 1) / np.sqrt(2),
            (z[1:] - dynamics.step(z[:-1], actions)) / np.sqrt(0.2),
            (outputs - shown) / np.sqrt([0.3, 0.5]),
        ]
        return np.concatenate(parts, axis=None)

    free = residuals(np.zeros(3 * steps))
    M = np.array([residuals(axis) - free for axis in np.eye(3 * steps)]).T
    belief = run(Estimator(problem_of(dynamics), sensor, disturbed=False), outputs, actions)
    np.testing.assert_allclose(belief.mean[:3], np.linalg.lstsq(M, -free)[0][-3:], atol=1e-6)
    np.testing.assert_allclose(
        belief.covariance[:3, :3], np.linalg.inv(M.T @ M)[-3:, -3:], atol=1e-6
    )


@pytest.mark.parametrize("C", [np.eye(2), np.eye(2)[[0, 1, 1]]], ids=["plain", "repeated"])
def test_told_of_no_noise_at_all_it_follows_the_frames(C):
    model, rng = spring(C=C), np.random.default_rng(0)
    sensor = replace(model.sensor, prior_covariance=np.zeros((2, 2)))
    estimator = Estimator(problem_of(model.planning_dynamics), sensor)
    latents = rng.normal(size=(30, 2))
    belief = run(estimator, latents @ C.T, rng.normal(size=(29, 1)))
    np.testing.assert_allclose(belief.mean[:2], latents[-1], atol=1e-3)


def test_a_start_far_from_the_training_starts_is_believed():
    model = spring(noise=0.05)
    sensor = replace(model.sensor, prior_covariance=np.zeros((2, 2)))
    estimator = Estimator(problem_of(model.planning_dynamics), sensor)
    belief, _ = estimator.update(None, np.zeros(1), np.array([1.0, -1.0]))
    np.testing.assert_allclose(belief.mean[:2], [1, -1], atol=0.01)


def test_it_tracks_an_angle_through_whole_turns():
    dynamics, one, latents = SwingDynamics(), np.ones(1), [np.array([2.0, 2.4])]
    for _ in range(40):
        latents.append(dynamics.step(latents[-1], 0 * one))
    noise, prior = 1e-4 * np.eye(1), 3 + np.diag([0.2, 0])
    sensor = Sensor(np.eye(1, 2, 1), 0 * noise, 0 * one, noise, 0 * prior, np.zeros(2), prior, True)
    estimator = Estimator(Problem(dynamics, -one, one, np.zeros(2), prior), sensor)
    outputs = wrap(np.array(latents)[:, 1:] + np.random.default_rng(0).normal(0, 0.01, (41, 1)))
    assert latents[-1][1] > 4 * np.pi
    belief = run(estimator, outputs, np.zeros((40, 1)))
    np.testing.assert_allclose(belief.mean[:2], latents[-1], atol=0.02)


@pytest.mark.parametrize("disturbance", [0.0, 0.2])
def test_a_disturbance_is_believed_only_when_the_frames_show_one(disturbance):
    model, rng, latents = spring(noise=0.1), np.random.default_rng(0), [np.ones(2)]
    for _ in range(15):
        latents.append(model.planning_dynamics.step(latents[-1], np.array([disturbance])))
    estimator = Estimator(problem_of(model.planning_dynamics), model.sensor)
    belief = run(estimator, latents + rng.normal(0, 0.1, (16, 2)), np.zeros((15, 1)))
    doubting, trusting = (estimator.estimate(belief, chance)[1][0] for chance in (0.01, 1.0))
    assert doubting == pytest.approx(disturbance, rel=0.1, abs=0.01 * abs(trusting))
