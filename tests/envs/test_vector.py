import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import data_equivalence

from ccf_gym import ENV_IDS
from ccf_gym.vector import CCFVectorEnv

BUSY = {"task": "reference", "process_noise": 0.1, "delay": 2, "camera_noise": 0.02}
CASES = [
    *((env_id, {"max_episode_steps": 3}) for env_id in ENV_IDS),
    ("CCF-Docking-v0", {"max_episode_steps": 3, "flicker": 0.1, "distractors": 2, **BUSY}),
    ("CCF-Chain-m2d2-v0", {"obs_type": "mixed", "view": "position", "task": "setpoint"}),
    ("CCF-Unstable-n3d2-v0", {"obs_type": "state", "process_noise": 6.0}),  # ends at odd times
]


@pytest.mark.parametrize(("env_id", "options"), CASES)
def test_the_batch_matches_single_envs_across_resets(env_id, options):
    native = gym.make_vec(env_id, 3, **options)
    singles = gym.make_vec(env_id, 3, vectorization_mode="sync", **options)
    assert isinstance(native, CCFVectorEnv)
    assert native.observation_space == singles.observation_space
    assert data_equivalence(native.reset(seed=5), singles.reset(seed=5))
    for actions in np.random.default_rng(0).uniform(-1.2, 1.2, (9, *native.action_space.shape)):
        assert data_equivalence(native.step(actions), singles.step(actions))
    assert data_equivalence(native.reset(), singles.reset())


def test_a_batch_larger_than_one_chunk_is_drawn_whole():
    envs = gym.make_vec("CCF-Chain-m3d3-v0", 70, distractors=1, render_mode="rgb_array")
    single = gym.make("CCF-Chain-m3d3-v0", distractors=1, render_mode="rgb_array")
    assert np.array_equal(envs.reset(seed=0)[0][69], single.reset(seed=69)[0])
    assert np.array_equal(envs.render()[69], single.render())


def test_starts_and_seeds_can_be_given_per_copy():
    envs = gym.make_vec("CCF-MassSpring-v0", 2)
    assert envs.reset(options={"state": [[1, 2], [3, 4]]})[1]["state"].tolist() == [[1, 2], [3, 4]]
    assert envs.reset(options={"state": [1, 2]})[1]["state"].tolist() == [[1, 2], [1, 2]]
    assert np.array_equal(envs.reset(seed=[4, 3])[0], envs.reset(seed=3)[0][::-1])


def test_bad_calls_are_named():
    envs = gym.make_vec("CCF-MassSpring-v0", 2)
    with pytest.raises(ResetNeeded):
        envs.step(np.zeros((2, 1)))
    with pytest.raises(ValueError, match="one integer or 2 of them"):
        envs.reset(seed=[1])
    envs.reset()
    with pytest.raises(ValueError, match=r"actions must have shape \(2, 1\)"):
        envs.step(np.zeros(2))
