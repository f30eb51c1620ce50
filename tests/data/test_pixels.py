import gymnasium as gym
import numpy as np
import pytest

from ccf_agents import collect, pixel_env
from ccf_agents.cli.environment import make_env, parse_options
from ccf_agents.data.shrinking import shrink


def test_repeated_steps_match_the_bare_env():
    env, bare = pixel_env("Pendulum-v1", 3), gym.make("Pendulum-v1", render_mode="rgb_array")
    env.reset(seed=3)
    bare.reset(seed=3)
    action = np.array([1.5], np.float32)
    obs, reward, *_ = env.step(action)
    assert reward == pytest.approx(sum(bare.step(action)[1] for _ in range(3)))
    assert obs in env.observation_space
    np.testing.assert_array_equal(obs, shrink(bare.render(), 64))
    assert collect(env, steps=2).dt == pytest.approx(0.15)
    assert gym.make(env.spec).observation_space == env.observation_space


def test_repeats_stop_at_the_end_of_an_episode():
    env = pixel_env("Pendulum-v1", 3, max_episode_steps=4)
    assert collect(env, steps=4, episode_steps=None).lengths.tolist() == [2, 2]


def test_shrinking_keeps_light_and_sub_pixel_motion():
    centres = []
    for left in range(30, 40):
        picture = np.zeros((60, 100, 3), np.uint8)
        picture[:, left : left + 10] = 255
        small = shrink(picture, 64)
        assert small.shape == (38, 64, 3)
        assert small.mean() == pytest.approx(picture.mean(), rel=0.002)
        centres.append(np.average(np.arange(64), weights=small[0, :, 0]))
    np.testing.assert_allclose(np.diff(centres), 0.64, atol=0.04)


@pytest.mark.parametrize(("height", "width", "size"), [(40, 60, 13), (50, 50, 49), (21, 90, 30)])
def test_a_shrunk_pixel_is_the_mean_of_its_area(height, width, size):
    picture = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    small = shrink(picture, size)
    rows, columns, _ = small.shape
    fine = picture.repeat(rows, axis=0).repeat(columns, axis=1)
    means = fine.reshape(rows, height, columns, width, 3).mean((1, 3))
    np.testing.assert_allclose(small, means, atol=0.501)


def test_commands_reach_our_envs_directly_and_others_through_pictures():
    assert make_env("CCF-MassSpring-v0", ["obs_type=state"]).observation_space.shape == (2,)
    other = make_env("Pendulum-v1", ["size=40", "g=5.5"])
    assert (other.observation_space.shape, other.unwrapped.g) == ((40, 40, 3), 5.5)


def test_options_are_literals_or_text():
    parsed = parse_options(["system-seed=3", "view=position", "a=false", "b=(1,2.5)"])
    assert parsed == {"system_seed": 3, "view": "position", "a": False, "b": (1, 2.5)}


def test_shrink_takes_grey_pictures_and_refuses_floats():
    grey = np.kron(np.arange(6).reshape(2, 3), np.ones((4, 4))).astype(np.uint8)
    np.testing.assert_array_equal(shrink(grey, 3), np.arange(6).reshape(2, 3))
    with pytest.raises(ValueError, match="not float64 of shape"):
        shrink(grey / 255)
