from dataclasses import replace

import numpy as np
import pytest

from ccf_agents.control import MPCAgent, QuadraticCost
from stand_ins import env_and_model, linear, spring

pytestmark = pytest.mark.filterwarnings("error")

POSITION = np.eye(1, 2)


def rewardless(**sensor):
    return replace(spring(**sensor), cost=None)


def drive(agent, steps, *, plant=None, show=None, goals=None, push=lambda step: 0.0):
    plant = plant or agent.model.planning_dynamics
    latents, memory = [np.zeros(2)], None
    for step in range(steps):
        obs = show(latents[-1]) if show else agent.model.sensor.C @ latents[-1]
        obs = obs if goals is None else {"observation": obs, "goal": goals[step]}
        action, memory = agent.predict(obs, memory)
        latents.append(plant.step(latents[-1], action + push(step)))
    return np.array(latents)


def circling(steps):
    """A motion that the spring can make."""
    plant, latents = spring().planning_dynamics, [np.zeros(2)]
    for step in range(steps - 1):
        latents.append(plant.step(latents[-1], 0.3 * np.sin([0.15 * step])))
    return np.array(latents)


@pytest.mark.parametrize(
    "env_id", ["CCF-Linear-n3d2-v0", "CCF-Duffing-v0", "CCF-Nonlinear-n2d2-v0"]
)
@pytest.mark.parametrize("options", [{}, {"disturbance": 0.2}])
def test_a_set_point_in_the_observation_is_reached_without_offset(env_id, options):
    env, model = env_and_model(env_id, task="setpoint", **options)
    agent, memory = MPCAgent(replace(model, cost=None)), None
    obs, info = env.reset(seed=0)
    for _ in range(40):
        action, memory = agent.predict(obs, memory)
        obs, *_, info = env.step(action)
    assert np.linalg.norm(info["state"] - info["goal"]) < 1e-3 * np.linalg.norm(info["goal"])


def test_a_position_is_held_though_the_model_is_wrong_and_the_disturbance_changes():
    agent = MPCAgent(rewardless(C=POSITION, noise=0.01))
    true = agent.model.planning_dynamics
    agent.set_goal([1.0])
    plant = linear(0.97 * true.A, 0.9 * true.B)
    latents = drive(agent, 120, plant=plant, push=lambda step: 0.2 if step < 50 else -0.1)
    np.testing.assert_allclose(latents[[49, -1], 0], 1, atol=0.005)


def test_a_biased_encoder_leaves_no_offset():
    def show(latent):
        return latent + 0.04 * np.cos(latent[::-1])

    agent = MPCAgent(rewardless(noise=0.03))
    agent.set_goal(show(np.array([1.0, 0.0])))
    np.testing.assert_allclose(drive(agent, 60, show=show)[-1], [1, 0], atol=1e-3)


@pytest.mark.parametrize(("chance", "offset"), [(0.01, False), (0.0, True)])
def test_regulation_cancels_a_disturbance_unless_told_not_to(chance, offset):
    agent = MPCAgent(spring(noise=0.02), disturbance_chance=chance)
    assert (abs(drive(agent, 40, push=lambda step: 0.2)[-1, 0]) > 1e-3) == offset


@pytest.mark.parametrize("C", [np.eye(2), POSITION], ids=["state", "position"])
def test_a_sequence_of_frames_is_followed_on_time(C):
    agent, path = MPCAgent(rewardless(C=C)), circling(60)
    agent.set_goal(np.vstack([path, [0.5, 0.0]]) @ C.T)
    latents = drive(agent, 80)
    assert np.abs(latents[:50] - path[:50]).max() < 0.02
    np.testing.assert_allclose(latents[-1], [0.5, 0], atol=1e-3)


def test_a_moving_goal_in_the_observation_is_anticipated():
    path = circling(60)[:, :1]
    latents = drive(MPCAgent(rewardless(C=POSITION)), 60, goals=path)
    one_step_late = np.abs(np.diff(path[:, 0])).max()
    assert np.abs(latents[15:60, 0] - path[15:, 0]).max() < 0.4 * one_step_late


def test_the_observation_outranks_the_default_goal_which_outranks_the_cost():
    agent = MPCAgent(spring())
    agent.set_goal([1.0, 0.0])
    assert drive(agent, 20, goals=[[-1.0, 0.0]] * 20)[-1, 0] == pytest.approx(-1, abs=1e-3)
    assert drive(agent, 20)[-1, 0] == pytest.approx(1, abs=1e-3)
    agent.set_goal(None)
    assert drive(agent, 20)[-1, 0] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(("goal", "nearest"), [([1.0, 1.0], 1.0), ([5.0, 0.0], 1 / 0.3)])
def test_a_goal_that_cannot_be_held_warns_once_and_the_nearest_is_held(goal, nearest):
    with pytest.warns(UserWarning, match="no equilibrium") as caught:
        latents = drive(MPCAgent(rewardless()), 150, goals=[goal] * 150)
    assert len(caught) == 1
    np.testing.assert_allclose(latents[-1], [nearest, 0], atol=0.03)


def test_a_strange_goal_warns_and_a_broken_one_raises():
    agent = MPCAgent(replace(spring(), familiar=0.5))
    with pytest.warns(UserWarning, match="goal is unlike the training data"):
        agent.set_goal([1.0, 0.0])
    with pytest.raises(ValueError, match="must be finite"):
        agent.set_goal([np.nan, 0.0])


@pytest.mark.parametrize(
    "cost",
    [
        QuadraticCost(np.eye(2), 0, latent=[0.7, 0]),
        lambda latent, action: np.log(np.cosh(3 * (latent[..., 0] - 0.7))) + latent[..., 1] ** 2,
    ],
    ids=["quadratic", "callable"],
)
def test_the_users_own_cost_replaces_the_learned_one(cost):
    assert drive(MPCAgent(spring(), cost), 25)[-1, 0] == pytest.approx(0.7, abs=1e-3)


def test_a_broken_goal_in_the_observation_is_a_failure_and_the_last_goal_stays():
    agent, broken = MPCAgent(rewardless()), [np.nan, 0.0]
    latents = drive(agent, 20, goals=[broken, [1e200, 0.0], [1.0, 0.0]] + [broken] * 17)
    np.testing.assert_allclose(latents[[2, -1], 0], [0, 1], atol=1e-3)
    assert agent.counts == {"bad_frame": 19, "ok": 1}


def test_with_nothing_to_aim_for_it_says_what_to_do():
    with pytest.raises(ValueError, match=r"set_goal\(frame\)"):
        MPCAgent(rewardless()).predict(np.zeros(2))
