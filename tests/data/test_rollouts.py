from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccf_agents import Rollouts

PICTURES = np.random.default_rng(0).integers(0, 256, (2, 4, 20, 24, 3), dtype=np.uint8)
ACTIONS = np.zeros((2, 3, 1))


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(1, 3), st.integers(0, 4))
def test_episodes_come_back_as_given_after_cutting_and_joining(lengths, width, cut):
    rng = np.random.default_rng(0)
    observations = [rng.normal(size=(n + 1, width)) for n in lengths]
    actions = [rng.normal(size=(n, 2)) for n in lengths]
    rewards = [rng.normal(size=n) for n in lengths]
    rollouts = Rollouts.concatenate(
        Rollouts.from_arrays(observations[s], actions[s], rewards[s], states=observations[s])
        for s in (slice(cut), slice(cut, None))
        if lengths[s]
    )
    assert (len(rollouts), rollouts.transitions) == (len(lengths), sum(lengths))
    for index in range(-len(lengths), len(lengths)):
        expected = observations[index], actions[index], rewards[index], observations[index]
        np.testing.assert_equal(tuple(rollouts.episode(index)), expected)
    np.testing.assert_equal(rollouts.action_bounds[1], np.concatenate(actions).max(axis=0))


def test_stacked_arrays_are_not_copied():
    observations = np.zeros((100_000, 2, 6))
    rollouts = Rollouts.from_arrays(observations, np.zeros((100_000, 1, 2)))
    assert len(rollouts) == 100_000
    assert np.shares_memory(rollouts.observations, observations)


@pytest.mark.parametrize(
    "given_as",
    [PICTURES / 255, PICTURES.astype(np.float32), PICTURES.tolist(), np.moveaxis(PICTURES, 4, 2)],
    ids=["unit floats", "whole floats", "lists", "channels first"],
)
def test_pictures_in_other_forms(given_as):
    stored = Rollouts.from_arrays(given_as, ACTIONS).observations
    np.testing.assert_array_equal(stored, PICTURES.reshape(8, 20, 24, 3), strict=True)


def test_missing_feature_axes_are_added():
    assert Rollouts.from_arrays(PICTURES[..., 0], ACTIONS).observations.shape == (8, 20, 24, 1)
    scalars = Rollouts.from_arrays([[1, 2, 3]], [[5, 6]])
    assert scalars.observations.tolist() == [[1], [2], [3]]
    assert scalars.actions.tolist() == [[5], [6]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observations": [[0, np.nan, 0]]}, "observations must be finite, but row 1 holds nan"),
        ({"actions": [[0, np.inf]]}, "actions must be finite"),
        ({"observations": [[0, 1]]}, "2 actions, so it needs 3 observations, not 2"),
        ({"observations": [[0, 1, 2]] * 2}, "2 episodes of observations but 1 of actions"),
        ({"observations": [[[0], [1, 2], [3]]]}, "ragged"),
        ({"observations": [[[0]] * 3, [[0, 0]] * 3]}, r"\(1,\) in episode 0 but \(2,\) in"),
        ({"observations": [0, 1, 2]}, "put a single episode in a list"),
        ({"observations": [["a", "b", "c"]]}, "must be real numbers"),
        ({"observations": np.full((1, 3, 8, 8), -0.5)}, "floats from 0 to 1"),
        ({"observations": np.full((1, 3, 8, 8), 4000)}, "0 to 255"),
        ({"observations": np.full((1, 3, 8, 8), np.nan)}, "finite"),
        ({"observations": np.zeros((1, 3, 8, 2000), np.uint8)}, "width.*1,024"),
        ({"actions": []}, "no episodes"),
        ({"actions": np.zeros((1, 2, 33))}, "inputs.*32"),
        ({"rewards": [[1, 2, 3]]}, "needs 2 rewards"),
        ({"terminated": [True, False]}, "1 rows of terminated"),
        ({"action_bounds": (0, 0.5)}, "input 0 is 1 at step 1, outside"),
        ({"action_bounds": (1, -1)}, "low <= high"),
        ({"dt": 0}, "dt must be a positive"),
        ({"input_names": ["a", "b"]}, "must have 1 names"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Rollouts.from_arrays(**{"observations": [[0, 1, 2]], "actions": [[0, 1]], **changes})


def test_joining_checks_the_parts_and_keeps_what_all_have(sample, tmp_path):
    joined = Rollouts.concatenate([sample, replace(sample, rewards=None)], scratch=tmp_path)
    assert joined.rewards is None
    np.testing.assert_array_equal(joined.episode(3).observations, sample.episode(1).observations)
    with pytest.raises(ValueError, match="different dt"):
        Rollouts.concatenate([sample, replace(sample, dt=0.1)])
    with pytest.raises(ValueError, match="different observation shapes"):
        Rollouts.concatenate([sample, replace(sample, observations=sample.observations[:, :2])])
