import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import ccf_gym  # noqa: F401
from ccf_agents import collect


def assert_true_to_the_accumulator(rollouts, ends_above=np.inf):
    for index in range(len(rollouts)):
        observations, actions, rewards, states = rollouts.episode(index)
        np.testing.assert_allclose(np.diff(observations[:, 0]), actions.sum(axis=1))
        np.testing.assert_array_equal(observations[:, 1], np.arange(len(observations)))
        np.testing.assert_array_equal(rewards, -observations[:-1, 0])
        np.testing.assert_array_equal(states, 2 * observations)
        assert (observations[:-1, 0] <= ends_above).all()
        assert rollouts.terminated[index] == (observations[-1, 0] > ends_above)


class Steady:
    """Always asks for 1, and checks that its memory and the episode starts agree."""

    def predict(self, obs, state=None, episode_start=None, deterministic=True):
        counts = np.atleast_2d(obs)[:, 1]
        np.testing.assert_array_equal(episode_start, counts == 0)
        assert state == "memory" or episode_start.all()
        return np.ones_like(obs), "memory"


@pytest.mark.parametrize("shape", [(2,), (2, 2), ()])
def test_every_transition_is_true(accumulator, shape):
    rollouts = collect(accumulator(shape=shape, ends_above=6, ends_after=4), steps=101)
    assert (rollouts.transitions, rollouts.dt) == (101, 0.25)
    assert 0 < rollouts.terminated.sum() < len(rollouts)
    assert_true_to_the_accumulator(rollouts, ends_above=6)


@pytest.mark.parametrize("policy", [None, Steady()])
@pytest.mark.parametrize("episode_steps", [None, 7])
@pytest.mark.parametrize("mode", AutoresetMode)
def test_vector_envs_in_every_autoreset_mode(accumulator, mode, episode_steps, policy):
    def make():  # Gymnasium's own final_obs relies on envs that do not reuse their buffer.
        env = accumulator(ends_above=6, ends_after=4)
        return gym.wrappers.TransformObservation(env, np.copy, env.observation_space)

    envs = SyncVectorEnv([make] * 3, autoreset_mode=mode)
    rollouts = collect(envs, steps=101, policy=policy, episode_steps=episode_steps)
    assert (rollouts.transitions, rollouts.dt, rollouts.lengths.max()) == (101, 0.25, 4)
    assert 0 < rollouts.terminated.sum() < len(rollouts)
    assert_true_to_the_accumulator(rollouts, ends_above=6)


@pytest.mark.parametrize("make", [gym.make, lambda name: gym.make_vec(name, 3)])
def test_our_envs_follow_their_true_dynamics(make):
    rollouts = collect(make("CCF-MassSpring-v0"), steps=50, episode_steps=10)
    plant = gym.make("CCF-MassSpring-v0").unwrapped
    assert rollouts.dt == plant.dt
    for index in range(len(rollouts)):
        frames, actions, _, states = rollouts.episode(index)
        np.testing.assert_allclose(states[1:], plant.system.step(states[:-1], actions))
        np.testing.assert_array_equal(frames[-1], plant.observation_of(states[-1]))


def test_goals_and_their_rewards_are_left_out():
    rollouts = collect(gym.make("CCF-MassSpring-v0", task="setpoint", obs_type="state"), steps=5)
    assert rollouts.rewards is None
    np.testing.assert_allclose(rollouts.observations, rollouts.states, rtol=1e-6)


def test_episode_lengths(accumulator):
    env = accumulator(ends_after=30)
    assert collect(env, steps=25, episode_steps=10).lengths.tolist() == [10, 10, 5]
    assert collect(env, steps=70, episode_steps=None).lengths.tolist() == [30, 30, 10]


def test_inputs_are_uniform_and_independent_over_the_bounds(accumulator):
    rollouts = collect(accumulator(), steps=2000)
    np.testing.assert_equal(rollouts.action_bounds, ([-1, -1], [3, 3]))
    quantiles = np.quantile(rollouts.actions, [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(quantiles, [-1, 0, 1, 2, 3], atol=0.1)
    lagged = np.hstack([rollouts.actions[20:], rollouts.actions[19:-1], rollouts.actions[:-20]])
    np.testing.assert_allclose(np.corrcoef(lagged.T), np.eye(6), atol=0.1)


def test_dither_is_a_fraction_of_the_range(accumulator):
    actions = collect(accumulator(), steps=300, policy=Steady(), dither=0.25).actions
    np.testing.assert_allclose([actions.min(), actions.max()], [0.5, 1.5], atol=0.02)


def test_the_seed_alone_decides_and_global_state_is_untouched(accumulator, assert_same):
    def global_state():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    before, env = global_state(), accumulator()
    first, other, again = (collect(env, steps=30, seed=seed) for seed in (1, 2, 1))
    assert_same(first, again)
    assert not np.isin(first.actions, other.actions).any()
    assert global_state() == before


def test_unbounded_actions_need_bounds(accumulator):
    env = accumulator(low=-np.inf, high=np.inf)
    with pytest.raises(ValueError, match=r"unbounded.*action_bounds"):
        collect(env)
    assert 4 < np.abs(collect(env, steps=50, action_bounds=(-5, 5)).actions).max() <= 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"steps": 0}, "steps must be a whole number from 1"),
        ({"steps": 10**12}, "steps must be"),
        ({"steps": 2e3}, "steps must be"),
        ({"seed": -1}, "seed must be"),
        ({"episode_steps": 0}, "episode_steps must be"),
        ({"dither": -1}, "dither must be"),
        ({"policy": print}, "predict"),
        ({"action_bounds": (-2, 2)}, "must lie within"),
        ({"env": "Pendulum-v1"}, "gymnasium.make"),
        ({"env": gym.make("FrozenLake-v1")}, "must observe a Box"),
    ],
)
def test_bad_arguments_are_refused(accumulator, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        collect(**{"env": accumulator(), **arguments})


@pytest.mark.parametrize("mode", AutoresetMode)
def test_infos_as_a_list_give_the_same_rollouts(accumulator, assert_same, mode):
    def make():
        env = accumulator(ends_above=4)
        return gym.wrappers.TransformObservation(env, np.copy, env.observation_space)

    plain, inner = (SyncVectorEnv([make] * 3, autoreset_mode=mode) for _ in range(2))
    listed = collect(gym.wrappers.vector.DictInfoToList(inner), steps=60)
    assert_same(listed, collect(plain, steps=60))
    np.testing.assert_array_equal(listed.states, 2 * listed.observations)
