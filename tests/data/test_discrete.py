import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import TransformAction

from ccf_agents import Rollouts, collect, import_recordings
from ccf_agents.cli import main
from ccf_agents.storage import read_arrays


def shifted():
    """Its actions are numbered -1, 0 and 1."""
    env = gym.make("MountainCar-v0")
    return TransformAction(env, lambda a: a + 1, gym.spaces.Discrete(3, start=-1))


class Always:
    def predict(self, obs, state=None, episode_start=None, deterministic=True):
        return np.ones(len(episode_start), int), None


@pytest.mark.parametrize("copies", [None, 3])
def test_every_action_is_as_likely_and_is_the_one_that_acted(copies):
    env = gym.vector.SyncVectorEnv([shifted] * copies) if copies else shifted()
    rollouts = collect(env, 900)
    assert rollouts.discrete
    np.testing.assert_allclose(np.bincount(rollouts.actions[:, 0] + 1), 300, atol=45)
    seen, actions, *_ = rollouts.episode(0)
    pushes = np.diff(seen[:, 1]) + 0.0025 * np.cos(3 * seen[:-1, 0])
    np.testing.assert_allclose(pushes, 0.001 * actions[:, 0], atol=1e-7)


@pytest.mark.parametrize(("dither", "share"), [(0, 1), (1, 2 / 3), (2, 1 / 3)])
def test_dither_is_twice_the_chance_of_a_random_action(dither, share):
    rollouts = collect(shifted(), 900, policy=Always(), dither=dither)
    assert (rollouts.actions == 1).mean() == pytest.approx(share, abs=0.05)


@pytest.mark.parametrize("name", ["copy.rollouts", "copy.npz", "minari:rig/copy-v0"])
def test_they_stay_discrete_in_every_format(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    rollouts = Rollouts.concatenate([collect(shifted(), 30, seed) for seed in (0, 1)])
    rollouts.save("copy.rollouts")
    if name != "copy.rollouts":
        main(["export", "copy.rollouts", "--out", name])
    copy = import_recordings(name)[0]
    assert (copy.discrete, copy.actions.dtype) == (True, np.int64)
    assert (copy.actions == rollouts.actions).all()
    assert np.ravel(copy.action_bounds).tolist() == [-1, 1]
    with pytest.raises(ValueError, match="cannot be averaged"):
        import_recordings(name, subsample=2)


def test_only_discrete_rollouts_need_the_newer_file(tmp_path):
    for discrete in (False, True):
        Rollouts.from_arrays([[0.0, 1, 2]], [[0, 1]], discrete=discrete).save(tmp_path / "a")
        assert read_arrays(tmp_path / "a", "rollouts", 2)[0] == 1 + discrete


def test_what_makes_no_sense_for_them_is_refused():
    seen = [[0.0, 1, 2]]
    with pytest.raises(ValueError, match=r"whole numbers, not 0\.5"):
        Rollouts.from_arrays(seen, [[0, 0.5]], discrete=True)
    with pytest.raises(ValueError, match="one number a step, not 2"):
        Rollouts.from_arrays(seen, [[[0, 1], [1, 0]]], discrete=True)
    with pytest.raises(ValueError, match="kinds of action"):
        Rollouts.concatenate(
            Rollouts.from_arrays(seen, [[0, 1]], discrete=d) for d in (True, False)
        )
    with pytest.raises(ValueError, match="action_bounds is for a Box"):
        collect(shifted(), action_bounds=(0, 1))
