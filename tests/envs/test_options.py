import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from ccf_gym.goals import draw_goals
from ccf_gym.registry import CANONICAL

LINEAR = "CCF-Linear-n3d2-v0"
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (40, 2))


def run(actions=ACTIONS, env_id=LINEAR, **options):
    """The env, and an episode's observations, states and rewards."""
    env = gym.make(env_id, **options)
    obs, info = env.reset(seed=0)
    steps = [env.step(action) for action in actions]
    states = np.array([info["state"], *(step[4]["state"] for step in steps)])
    return env.unwrapped, [obs, *(step[0] for step in steps)], states, [step[1] for step in steps]


def unexplained(env, states, actions):
    return states[1:] - states[:-1] @ env.system.A.T - actions @ env.system.B.T


def test_steps_follow_the_matrices_and_pay_the_cost_of_the_state_before():
    env, obs, states, rewards = run(obs_type="state")
    np.testing.assert_allclose(unexplained(env, states, ACTIONS), 0, atol=1e-12)
    np.testing.assert_allclose(obs, states, rtol=1e-6)
    Q, R = env.task.Q, env.task.R
    costs = [z @ Q @ z + u @ R @ u for z, u in zip(states, ACTIONS, strict=False)]
    np.testing.assert_allclose(rewards, -np.array(costs))


def test_actions_are_clipped_before_they_act_and_cost():
    _, _, states, rewards = run(100 * ACTIONS)
    _, _, clipped_states, clipped_rewards = run(np.clip(100 * ACTIONS, -1, 1))
    assert np.array_equal(states, clipped_states)
    assert rewards == clipped_rewards


def test_delayed_inputs_wait_in_a_queue_that_starts_at_zero():
    env, obs, states, rewards = run(delay=2)
    _, plain_obs, plain_states, plain_rewards = run(np.vstack([np.zeros((2, 2)), ACTIONS[:-2]]))
    assert np.array_equal(states, plain_states)
    assert np.array_equal(obs, plain_obs)
    assert rewards == plain_rewards
    assert np.array_equal(env.pending_inputs, ACTIONS[-2:])
    env.reset()
    assert np.array_equal(env.pending_inputs, np.zeros((2, 2)))


def test_a_disturbance_is_added_to_the_inputs():
    env, _, states, _ = run(disturbance=[0.3, -0.2])
    offset = ACTIONS + np.array([0.3, -0.2])
    np.testing.assert_allclose(unexplained(env, states, offset), 0, atol=1e-12)


def test_process_noise_enters_the_input_rows_alone():
    actions = np.tile(ACTIONS, (20, 1))
    env, _, states, _ = run(actions, process_noise=0.5, obs_type="state")
    spreads = unexplained(env, states, actions).std(axis=0)
    np.testing.assert_allclose(spreads, [0, 0, 0.5, 0, 0, 0.5], rtol=0.1, atol=1e-12)


def test_camera_noise_and_flicker_have_their_sizes():
    clean = np.array(run()[1], dtype=float)
    unclipped = (clean > 25) & (clean < 230)
    noise = (run(camera_noise=5 / 255)[1] - clean)[unclipped]
    assert (noise.mean(), noise.std()) == pytest.approx((0, 5), abs=0.05)
    brightness = np.sum(run(flicker=0.1)[1], axis=(1, 2, 3)) / clean.sum(axis=(1, 2, 3))
    assert 0.88 < brightness.min() < 0.93
    assert 1.07 < brightness.max() < 1.12


def test_the_camera_leaves_the_plant_alone_and_the_plant_the_distractors():
    _, clean, states, _ = run(process_noise=0.1)
    _, _, seen_badly, _ = run(process_noise=0.1, camera_noise=0.1, flicker=0.1, distractors=3)
    assert np.array_equal(states, seen_badly)
    magenta = [
        (np.array(run(actions, distractors=1)[1]) == (232, 40, 200)).all(axis=-1)
        for actions in (ACTIONS, -ACTIONS)
    ]
    assert (magenta[0] & magenta[1]).sum() > 0.6 * magenta[0].sum()  # the rest is behind the plant
    assert magenta[0].any(axis=0).sum() > 10 * magenta[0].sum(axis=(1, 2)).max()
    assert not (np.array(clean) == (232, 40, 200)).all(axis=-1).any()


@pytest.mark.parametrize("task", ["setpoint", "reference"])
@pytest.mark.parametrize("env_id", [entry.id for entry in CANONICAL])
def test_goals_can_be_held_within_the_bounds(env_id, task):
    env = gym.make(env_id, task=task, obs_type="state").unwrapped
    for seed in range(3):
        env.reset(seed=seed)
        goals = env.future_goals(60)
        actions = env.system.action_towards(goals[:-1], goals[1:])
        np.testing.assert_allclose(env.system.step(goals[:-1], actions), goals[1:], atol=1e-9)
        assert np.abs(actions).max() <= 0.6 + 1e-9
        assert np.abs(goals / env.task.spread).max() > 0.01
        assert (np.ptp(goals, axis=0).max() > 0) == (task == "reference")


def test_the_goal_frame_shows_the_goal_that_the_next_reward_is_measured_from():
    env = gym.make("CCF-MassSpring-v0", task="reference").unwrapped
    plain = gym.make("CCF-MassSpring-v0")
    obs, info = env.reset(seed=0)
    for goal in env.future_goals(5):
        assert np.array_equal(env.goal, goal)
        assert np.array_equal(info["goal"], goal)
        assert np.array_equal(obs["goal"], plain.reset(options={"state": goal})[0])
        error = info["state"] - goal
        obs, reward, _, _, info = env.step([0.0])
        assert reward == pytest.approx(-error @ env.task.Q @ error)


def test_position_vectors_are_the_physical_positions():
    obs, info = gym.make("CCF-Chain-m2d1-v0", view="position", obs_type="state").reset(seed=0)
    np.testing.assert_allclose(obs, info["physical_state"][:2], rtol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("obs_type", ["pixels", "mixed", "state"])
@pytest.mark.parametrize("env_id", ["CCF-Duffing-v0", "CCF-Unstable-n3d2-v0"])
def test_a_diverging_state_ends_the_episode_and_stays_finite(env_id, obs_type):
    env = gym.make(env_id, obs_type=obs_type).unwrapped
    env.reset(options={"state": np.full(env.system.size, 3e4)})
    for _ in range(200):
        obs, reward, terminated, _, info = env.step(np.ones(env.system.inputs))
        assert terminated
        assert obs in env.observation_space
        assert np.isfinite([reward, *info["state"]]).all()


@pytest.mark.parametrize(
    ("env_id", "options", "error", "message"),
    [
        (LINEAR, {"colour": 1}, TypeError, "Unknown option 'colour'.*system_seed"),
        (LINEAR, {"mass": 1}, TypeError, "Unknown option 'mass'"),
        (LINEAR, {"obs_type": "rgb"}, ValueError, "obs_type must be one of 'pixels'.*'rgb'"),
        (LINEAR, {"view": "position"}, ValueError, "needs a physical plant"),
        (LINEAR, {"task": "track"}, ValueError, "task must be one of"),
        (LINEAR, {"image_size": 4}, ValueError, "image_size must be from 16"),
        (LINEAR, {"delay": 1.5}, TypeError, "delay must be an integer; got 1.5"),
        (LINEAR, {"system_seed": -1}, ValueError, "system_seed"),
        (LINEAR, {"camera_noise": 5}, ValueError, "camera_noise must be from 0 to 1; got 5"),
        (LINEAR, {"process_noise": np.nan}, ValueError, "process_noise must be finite"),
        (LINEAR, {"disturbance": [1, 2, 3]}, ValueError, r"disturbance must have shape"),
        (LINEAR, {"flicker": 0.1, "obs_type": "state"}, ValueError, "flicker needs obs_type"),
        ("CCF-MassSpring-v0", {"mass": 0}, ValueError, "mass must be greater than 0"),
        ("CCF-MassSpring-v0", {"dt": "fast"}, TypeError, "dt must be a number"),
        ("CCF-MassSpring-v0", {"dt": np.pi / 4, "damping": 0}, ValueError, "not controllable"),
        ("CCF-Chain-m4d2-v0", {"inputs": 3}, ValueError, "inputs, for 4 masses"),
        ("CCF-Duffing-v0", {"dt": 2.0}, ValueError, "diverges.*Lower dt"),
    ],
)
def test_bad_options_are_named(env_id, options, error, message):
    with pytest.raises(error, match=message):
        gym.make(env_id, **options)


def test_bad_calls_are_named_and_change_nothing():
    env = gym.make(LINEAR).unwrapped
    with pytest.raises(ResetNeeded, match="before step"):
        env.step([0, 0])
    state = env.reset(seed=0)[1]["state"]
    other = gym.make(LINEAR, delay=1).unwrapped
    other.reset()
    for call, error, message in [
        (lambda: env.step([0]), ValueError, r"action must have shape \(2,\); got shape \(1,\)"),
        (lambda: env.step([0, np.nan]), ValueError, "action must be finite"),
        (lambda: env.step("left"), TypeError, "action must be an array"),
        (lambda: env.reset(options={"start": 0}), ValueError, "one of 'state'; got 'start'"),
        (lambda: env.reset(options={"state": [0]}), ValueError, r"shape \(6,\)"),
        (lambda: env.reset(options={"state": [1e30] * 6}), ValueError, "must lie within"),
        (lambda: env.set_state(state), TypeError, "what get_state returned"),
        (lambda: env.set_state(other.get_state()), ValueError, "an env like this one"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert np.array_equal(env.step([0, 0])[4]["state"], env.system.step(state, np.zeros(2)))


@pytest.mark.parametrize("kind", ["setpoint", "reference"])
def test_goals_do_not_hang_on_rounding(kind):
    """Another BLAS changes a plant's last digits, and a seed must still give the same goals."""
    plant = gym.make("CCF-Linear-n3d2-v0").unwrapped
    for seed in range(30):
        first, second = (
            draw_goals(kind, plant.system, scale * plant.task.spread, np.random.default_rng(seed))
            for scale in (1, 1 + 1e-14)
        )
        np.testing.assert_allclose(first, second, rtol=1e-9)
