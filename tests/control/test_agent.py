import pickle
import subprocess
import sys
from dataclasses import replace

import daqp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ccf_agents.control import ControlSettings, MPCAgent, QuadraticCost, Status
from ccf_benchmarks.scoring import cost_ratio, episode_costs
from stand_ins import env_and_model, linear, spring, stand_in


def drive(agent, start, steps):
    dynamics, latents, actions, memory = agent.model.planning_dynamics, [start], [], None
    for _ in range(steps):
        action, memory = agent.predict(latents[-1], memory)
        latents.append(dynamics.step(latents[-1], action))
        actions.append(action)
    return np.array(latents), np.array(actions)


@pytest.mark.parametrize(
    ("env_id", "options", "ceiling"),
    [
        ("CCF-Linear-n3d2-v0", {}, 1.005),
        ("CCF-Linear-n3d2-v0", {"delay": 2}, 1.005),
        ("CCF-Linear-n3d2-v0", {"process_noise": 0.2}, 1.01),
        ("CCF-Linear-n3d2-v0", {"disturbance": 0.2}, 1.01),
        ("CCF-Unstable-n3d2-v0", {}, 1.03),
        ("CCF-Duffing-v0", {}, 1.01),
    ],
)
def test_with_the_true_model_and_a_noisy_sensor_it_nears_the_oracle(env_id, options, ceiling):
    env, model = env_and_model(env_id, noise=0.02, **options)
    assert 0.999 < cost_ratio(env, MPCAgent(model), 4, seed=0) < ceiling


def test_stable_baselines_evaluates_it_on_a_batch_of_envs():
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import DummyVecEnv

    env, model = env_and_model("CCF-Linear-n2d2-v0", task="setpoint")
    envs = DummyVecEnv([lambda: env_and_model("CCF-Linear-n2d2-v0", task="setpoint")[0]] * 2)
    envs.seed(0)
    returns, _ = evaluate_policy(MPCAgent(model), envs, 2, return_episode_rewards=True, warn=False)
    np.testing.assert_allclose(returns, -episode_costs(env, MPCAgent(model), 2, seed=0), rtol=1e-5)


def test_a_batch_is_its_envs_one_by_one_and_restarts_only_where_told():
    agent = MPCAgent(spring(C=np.eye(1, 2)))
    first, second = np.array([[0.1], [-0.2]]), np.array([[0.2], [0.1]])
    _, memory = agent.predict(first)
    actions, _ = agent.predict(second, memory, episode_start=np.array([False, True]))
    assert (actions.shape, actions.dtype) == ((2, 1), np.float32)
    assert actions[0] == agent.predict(second[0], agent.predict(first[0])[1])[0]
    assert actions[1] == agent.predict(second[1])[0]
    assert actions[1] != agent.predict(second, memory)[0][1]


@pytest.mark.parametrize("cost", [None, lambda z, u: np.abs(z).sum(-1)], ids=["linear", "sampling"])
def test_all_memory_is_in_the_state_which_is_never_changed(cost):
    agent, frame = MPCAgent(spring(noise=0.1), cost), np.array([0.4, 0.1])
    _, memory = agent.predict(np.array([0.5, 0.0]))
    saved = pickle.dumps(memory)
    expected, _ = agent.predict(frame, memory)
    assert pickle.dumps(memory) == saved
    assert MPCAgent(agent.model, cost).predict(frame, pickle.loads(saved))[0] == expected


def test_it_can_be_told_that_another_action_was_applied():
    model, start, pushed = spring(noise=0.1), np.array([0.3, 0.0]), np.array([0.7])
    agent, reached = MPCAgent(model), model.planning_dynamics.step(start, pushed)
    _, memory = agent.predict(start)
    told, untold = (
        agent.predict(reached, m)[1][0] for m in (agent.applied(memory, pushed), memory)
    )
    assert abs(told.disturbance[0]) < 0.01 < 0.3 < untold.disturbance[0]


def test_rate_limits_hold_and_bind():
    latents, actions = drive(MPCAgent(spring(), rate_limit=0.05), np.array([1.0, 0.0]), 40)
    assert np.abs(np.diff(actions, axis=0, prepend=0)).max() == pytest.approx(0.05, abs=1e-6)
    assert np.abs(latents[-1]).max() < 1e-3


def test_soft_limits_are_kept_when_they_can_be_and_are_no_failure_when_not():
    start, bounds = np.array([2.0, 0.0]), ([-np.inf, -0.3], np.inf)
    agent = MPCAgent(spring(), latent_bounds=bounds)
    assert drive(MPCAgent(spring()), start, 20)[0][:, 1].min() < -1
    assert -0.302 < drive(agent, start, 20)[0][:, 1].min() < -0.29
    assert agent.counts == {Status.OK: 20}
    (memory,) = agent.predict(np.array([0.0, -20.0]))[1]
    assert (memory.status, memory.failures) == (Status.LIMIT_BROKEN, 0)


def test_a_bad_frame_is_bridged_by_the_model_and_counted():
    agent, start = MPCAgent(spring()), np.array([1.0, 0.0])
    action, memory = agent.predict(start)
    expected, _ = agent.predict(agent.model.planning_dynamics.step(start, action), memory)
    action, (after,) = agent.predict(np.array([np.nan, 0.0]), memory)
    assert action == pytest.approx(expected, abs=1e-5)
    assert (after.status, after.failures, agent.counts[Status.BAD_FRAME]) == ("bad_frame", 1, 1)


@pytest.mark.parametrize("cost", [None, lambda z, u: (z**2).sum(-1)], ids=["linear", "sampling"])
def test_when_the_solver_fails_the_action_is_still_sensible_and_it_is_counted(cost, monkeypatch):
    agent = MPCAgent(spring(), cost)
    monkeypatch.setattr(daqp, "solve", lambda H, *_: (np.full(len(H), np.nan), 0.0, -4, {}))
    action, (memory,) = agent.predict(np.array([0.0, 9.0]))
    assert (action, memory.status, memory.failures) == (-1, Status.SOLVER_FAILED, 1)


def test_it_tells_when_frames_are_unlike_the_training_data():
    agent, strange = MPCAgent(replace(spring(), familiar=2.0)), np.array([3.0, 0.0])
    assert agent.predict(strange / 3)[1][0].status is Status.OK
    _, memory = agent.predict(strange)
    assert (memory[0].status, memory[0].novelty, memory[0].failures) == (Status.UNFAMILIAR, 1.5, 0)

    def stare(memory):
        for _ in range(10):
            _, memory = agent.predict(strange, memory)

    with pytest.warns(UserWarning, match="unlike the training data") as caught:
        stare(memory)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error", "ignore::UserWarning")
@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(
    plant=arrays(float, (2, 4), elements=st.floats(-3, 3, width=16)),
    frames=arrays(float, (4, 2), elements=st.floats() | st.floats(-3, 3)),
    middle=st.floats(-100, 100),
    unit=st.sampled_from([1e-6, 0.1, 1e6]),
    rate=st.sampled_from([None, 0.3]),
    soft=st.sampled_from([None, (-0.5, 1.0)]),
    aim=st.sampled_from(["cost", "cost", "goal", "goals", "angles"]),
)
def test_actions_are_always_finite_and_within_bounds(plant, frames, middle, unit, rate, soft, aim):
    model = stand_in(linear(plant[:, :2], plant[:, 2:]), np.eye(2), 2)
    model.cost = QuadraticCost(np.diag([1, 0]), np.zeros((2, 2)))
    model.angles = np.array([aim == "angles", False])
    low, high = model.action_bounds = unit * (middle - np.ones(2)), unit * (middle + np.ones(2))
    agent = MPCAgent(model, rate_limit=rate and rate * unit, latent_bounds=soft, samples=0)
    agent.set_goal([1.0, -1.0] if aim == "goal" else None)
    memory = None
    for frame in frames:
        obs = {"observation": frame, "goal": frame[::-1]} if aim == "goals" else frame
        action, memory = agent.predict(obs, memory)
        assert ((low <= action) & (action <= high)).all()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"horizon": 0}, ValueError, "horizon must be a whole number from 1 to 1,000, not 0"),
        ({"horizn": 5}, TypeError, "no setting 'horizn'; it has horizon"),
        ({"settings": {}}, TypeError, "settings must be a ControlSettings"),
        ({"effort": "low"}, TypeError, "effort must be a number"),
        ({"disturbance_chance": np.nan}, ValueError, "from 0 to 1, not nan"),
        ({"rate_limit": 0}, ValueError, "rate_limit must be above 0"),
        ({"rate_limit": [1, 1]}, ValueError, "rate_limit takes one number or 1"),
        ({"action_bounds": (1, -1)}, ValueError, "each low below its high"),
        ({"action_bounds": (0, np.inf)}, ValueError, "must be finite"),
        ({"latent_bounds": 3}, TypeError, "must be a pair"),
        ({"cost": 3}, TypeError, "cost must be a QuadraticCost or"),
        ({"cost": QuadraticCost(np.eye(3), 1)}, ValueError, r"this model needs \(2, 2\)"),
        ({"cost": lambda z, u: (z**2).sum()}, ValueError, "one value for each"),
        ({"cost": lambda z, u: z[..., 0] * np.nan}, ValueError, "must be finite"),
        ({"model": "model.ccf"}, TypeError, "must come from fit"),
    ],
)
def test_bad_settings_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        MPCAgent(**{"model": spring()} | arguments)


def test_a_horizon_that_would_exhaust_memory_is_refused():
    model = stand_in(linear(np.eye(24), np.eye(24, 8)), np.eye(24), 8)
    with pytest.raises(ValueError, match="at most 441 for this model"):
        MPCAgent(model, settings=ControlSettings(horizon=1000))


def test_bad_arguments_of_predict_are_named():
    agent = MPCAgent(spring())
    _, memory = agent.predict(np.zeros((2, 2)))
    for arguments, error, message in [
        ([np.zeros(3)], ValueError, r"shape \(2,\).*not of shape \(3,\)"),
        ([(np.zeros(2), {})], ValueError, r"reset\(\) returns \(obs, info\)"),
        ([None], TypeError, "must be numbers"),
        ([{"goal": np.zeros(2)}], ValueError, 'must have "observation"'),
        ([np.zeros(2), "state"], TypeError, "what predict last returned"),
        ([np.zeros(2), memory], ValueError, "state is for 2 envs and obs for 1"),
        ([np.zeros((2, 2)), memory, [True] * 3], ValueError, "episode_start has 3 flags"),
    ]:
        with pytest.raises(error, match=message):
            agent.predict(*arguments)


def test_control_needs_no_torch():
    code = "import sys, ccf_agents.control; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_predict_takes_the_observation_under_either_name():
    agent, obs = MPCAgent(spring()), np.array([0.1, 0.2])
    assert agent.predict(observation=obs)[0] == agent.predict(obs=obs)[0] != 0
    with pytest.raises(TypeError, match="as obs or as observation"):
        agent.predict(obs=obs, observation=obs)


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x.astype(np.float16),
        lambda x: x.astype(np.longdouble),
        lambda x: x.astype(">f4"),
        lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
        np.asfortranarray,
        lambda x: np.broadcast_to(x, x.shape),
    ],
    ids=["half", "long", "big-endian", "backwards", "fortran", "read-only"],
)
def test_how_observations_are_stored_changes_nothing(stored):
    frames, goal = np.array([[0.125, 0.25], [0.5, -0.25]]), np.array([[0.25, 0.0]])
    plain, other = MPCAgent(spring()), MPCAgent(spring())
    plain.set_goal(goal)
    other.set_goal(stored(goal))
    np.testing.assert_array_equal(other.predict(stored(frames))[0], plain.predict(frames)[0])
    found = other.predict({"observation": stored(frames), "goal": stored(goal)})[0]
    np.testing.assert_array_equal(found, plain.predict(frames)[0])
