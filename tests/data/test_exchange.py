"""npz files and Minari datasets, in and out."""

import io
import json
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccf_agents import Rollouts
from ccf_agents.data.importing import import_recordings

Y, U = np.arange(12.0), -np.arange(12.0)


@pytest.fixture(autouse=True)
def minari_root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


@pytest.fixture
def read(tmp_path):
    def run(arrays, **options):
        np.savez(tmp_path / "a.npz", **arrays)
        return import_recordings(tmp_path / "a.npz", **options).rollouts

    return run


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize("target", ["a.npz", "folder", "minari:rig/a-v0"])
def test_export_then_import_loses_nothing(ccf, sample, assert_same, target, bare):
    original = Rollouts.from_arrays([Y], [U[:-1]], output_names=["y"]) if bare else sample
    original.save("a")
    assert ccf("export", "a", "--out", target)[0] == 0
    assert ccf("import", target, "--out", "b")[0] == 0
    assert_same(Rollouts.load("b"), original)


def test_minari_itself_loads_our_pictures_losslessly(ccf, sample):
    pictures = np.random.default_rng(0).integers(0, 256, (7, 40, 40, 3), dtype=np.uint8)
    replace(sample, observations=pictures).save("a")
    ccf("export", "a", "--out", "minari:rig/a-v0")
    first, second = minari.load_dataset("rig/a-v0")
    np.testing.assert_array_equal(second.observations, pictures[3:])
    assert (first.terminations.tolist(), second.truncations[-1]) == ([False, True], True)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_that_minari_made():
    env = gym.make("Pendulum-v1")
    seen = [env.reset(seed=0)[0], *(env.step(np.float32([0.5]))[0] for _ in range(3))]
    episode = minari.data_collector.EpisodeBuffer(
        observations=np.array(seen),
        actions=np.full((3, 1), 0.5, np.float32),
        rewards=[0.0, 1.0, 2.0],
        terminations=[False] * 3,
        truncations=[False, False, True],
    )
    minari.create_dataset_from_buffers("swing-v0", [episode], env)
    rollouts, _ = import_recordings("minari:swing-v0", dt=0.05)
    np.testing.assert_array_equal(rollouts.observations, seen)
    np.testing.assert_equal(rollouts.action_bounds, ([-2], [2]))
    assert (rollouts.dt, len(rollouts.rewards)) == (0.05, 3)


def test_export_replaces_only_a_dataset_and_only_when_asked(ccf, sample):
    sample.save("a")
    Path("mine").mkdir()
    assert "not a Minari dataset" in ccf("export", "a", "--out", "mine", "--overwrite")[1]
    statuses = [ccf("export", "a", "--out", "b", *flag)[0] for flag in ([], [], ["--overwrite"])]
    assert statuses == [0, 1, 0]
    assert sorted(path.name for path in Path().iterdir()) == ["a", "b", "mine"]


def test_a_damaged_dataset_is_named(ccf, sample):
    sample.save("a")
    ccf("export", "a", "--out", "b")
    Path("b/data/main_data.hdf5").write_text("x")
    assert "b: Minari cannot read it" in ccf("import", "b", "--out", "c")[1]
    Path("b/data/metadata.json").write_text(json.dumps({"env_spec": "{}"}))
    assert "does not state its spaces" in ccf("import", "b", "--out", "c")[1]


@pytest.mark.parametrize(
    ("arrays", "options", "lengths"),
    [
        ({"y": Y, "u": U}, {}, [11]),
        ({"Obs": Y[:, None], "Actions": U[:-1, None], "notes": np.array([{}])}, {}, [11]),
        ({"th": Y, "volts": U}, {"inputs": "volts", "outputs": "th"}, [11]),
        ({"obs": Y.reshape(3, 4, 1), "actions": U.reshape(3, 4, 1)}, {}, [3, 3, 3]),
        ({"obs": Y.reshape(3, 4, 1), "actions": U.reshape(3, 4)[:, :3]}, {}, [3, 3, 3]),
        ({"obs": Y, "actions": U, "terminals": Y == 4, "timeouts": Y == 7}, {}, [4, 2, 3]),
    ],
)
def test_npz_layouts(read, arrays, options, lengths):
    rollouts = read(arrays, **options)
    assert rollouts.lengths.tolist() == lengths
    for index in range(len(rollouts)):
        episode = rollouts.episode(index)
        np.testing.assert_array_equal(episode.actions, -episode.observations[:-1])


FIRST = np.isin(Y, [0, 5, 8])
LAST = np.roll(FIRST, -1)
LED = np.where(FIRST, 0, Y)  # Row t holds the action that led to observation t, which is t.
TAKEN = np.where(LAST, 0, Y + 1)


@pytest.mark.parametrize("stacked", [False, True])
@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ({"action": LED, "reward": -LED, "is_first": FIRST, "is_last": LAST}, {}),
        ({"action": LED, "reward": -LED, "is_first": FIRST}, {}),
        ({"action": LED, "reward": -LED, "is_last": LAST[:, None]}, {}),
        ({"action": np.where(FIRST, np.nan, Y), "reward": -LED, "done": LAST}, {}),
        ({"action": Y, "reward": -Y, "done": LAST}, {"action_timing": "before"}),
        ({"action": TAKEN, "reward": -TAKEN, "is_first": FIRST, "is_last": LAST}, {}),
        ({"action": TAKEN, "reward": -LED, "is_first": FIRST}, {}),
        ({"action": Y + 1, "rewards": -Y - 1, "done": LAST}, {}),
        ({"action": Y + 1, "rewards": -Y - 1, "episode_starts": FIRST}, {}),
        ({"action": Y + 1, "rewards": -Y - 1, "episode": FIRST.cumsum()}, {}),
        ({"action": Y + 1, "rewards": -Y - 1, "t": np.r_[:5, :3, :4]}, {}),
    ],
)
def test_no_step_crosses_an_episode_and_each_has_its_own_action(read, arrays, options, stacked):
    arrays = {**arrays, "obs": Y[:, None], "action": arrays["action"][:, None]}
    rollouts = read(
        {k: np.stack([v, v]) for k, v in arrays.items()} if stacked else arrays, **options
    )
    assert rollouts.lengths.tolist() == [4, 2, 3] * (1 + stacked)
    assert rollouts.observations.ravel().tolist() == Y.tolist() * (1 + stacked)
    assert rollouts.actions.ravel().tolist() == Y[~FIRST].tolist() * (1 + stacked)
    np.testing.assert_array_equal(rollouts.rewards, -rollouts.actions.ravel())


NEXT = np.where(LAST, 99, Y + 1)


@pytest.mark.parametrize(
    "marks",
    [
        {"episode_starts": [0, 5, 8]},
        {"episode_starts": [[5], [8]]},
        {"episode_ends": [5, 8, 12]},
        {"episode_ends": [4.0, 7.0, 11.0]},
        {"episode_ends": LAST},
        {"episode_lengths": [5, 3, 4], "terminated": [True, False, True]},
        {"is_done": LAST},
        {"dones": LAST[:, None]},
        {"dones": LAST[None]},
        {"terminals": np.flatnonzero(LAST)},
        {"next_observations": NEXT / 10},
        {"next_obs": np.float32(NEXT / 10)[:, None]},
        {"next_obs": np.where(Y == 4, 99, Y + 1) / 10, "timeouts": Y == 7},
    ],
    ids=lambda marks: " ".join(marks),
)
def test_episodes_are_found_by_marks_of_any_form(read, marks):
    rollouts = read({"obs": Y / 10, "actions": U, **marks})
    assert rollouts.lengths.tolist() == [4, 2, 3]
    assert rollouts.actions.ravel().tolist() == U[~LAST].tolist()


def test_a_terminal_frame_ends_its_episode_for_good(read):
    rollouts = read({"obs": Y, "action": LED, "is_first": FIRST, "is_terminal": Y == 7})
    assert rollouts.terminated.tolist() == [False, True, False]


def test_a_run_from_rest_is_not_taken_for_leading_actions(read):
    assert read({"y": Y, "u": U}).actions.ravel().tolist() == U[:-1].tolist()
    assert read({"y": Y, "u": U, "t": 20_000 * Y}, time_unit="us").dt == 0.02


def test_ready_episodes_are_subsampled(read):
    rollouts = read({"y": Y, "u": U, "rewards": Y, "t": Y / 10}, subsample=3)
    assert (rollouts.observations.ravel().tolist(), rollouts.rewards[1]) == ([0, 3, 6, 9], 12)
    assert rollouts.actions.ravel().tolist() == [-1, -4, -7]
    assert rollouts.dt == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"th": Y, "u": U}, "choose --outputs from th, u"),
        ({"y": np.array([[1], [1, 2]], dtype=object), "u": U}, "pickled"),
        ({"y": Y, "u": U[:5]}, "12 observations and 5 actions"),
        ({"y": Y, "u": LED * ~LAST, "is_first": FIRST}, "pass --action-timing"),
        ({"y": Y, "u": U, "t": 20_000 * Y}, "pass --time-unit"),
        ({"y": Y, "u": U, "t": Y**2}, "unevenly spaced"),
        ({"y": Y, "u": U, "done": LAST[:9]}, r"done has shape \(9,\).*shape \(12,\)"),
        ({"y": Y, "u": U, "done": np.c_[LAST, LAST]}, r"done has shape \(12, 2\)"),
        ({"y": Y, "u": U, "episode": [0, 0, 1]}, r"episode has shape \(3,\)"),
        ({"y": Y, "u": U, "episode_starts": [0, 8, 5]}, "rising row indices"),
        ({"y": Y, "u": U, "episode_starts": [1, 6, 9]}, "rows count from 0"),
        ({"y": Y, "u": U, "episode_ends": [5, 8]}, "list the final episode's end too"),
        ({"y": Y, "u": U, "next_y": Y[:5]}, r"next_y has shape \(5,\)"),
        ({"y": Y[::-1], "u": U, "next_y": Y[::-1] + 1}, "keep steps in order"),
        ({"y": Y.reshape(2, 6, 1), "u": U.reshape(2, 6, 1), "lengths": [6, 3]}, "padded"),
        ({"y": Y, "u": np.where(Y == 9, np.nan, U), "done": LAST}, "actions must.*but row 9,"),
        (
            {"y": np.where(Y == 7, np.nan, Y).reshape(2, 6, 1), "u": U.reshape(2, 6, 1)},
            "observations must be finite, but row 1 of episode 1",
        ),
        ({"y": np.zeros((5, 21)), "u": np.zeros((5, 20))}, "may be episodes"),
    ],
)
def test_bad_npz_files_name_the_cause(read, arrays, message):
    with pytest.raises(ValueError, match=message):
        read(arrays)


def test_a_cut_off_npz_file_is_named(read, tmp_path):
    read({"y": Y, "u": U})
    path = tmp_path / "a.npz"
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="cut off"):
        import_recordings(path)


@pytest.fixture(scope="module")
def damaged_path(tmp_path_factory):
    return tmp_path_factory.mktemp("npz") / "a.npz"


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(place=st.integers(0, 1000), byte=st.integers(0, 255))
def test_a_damaged_byte_gives_the_right_numbers_or_a_value_error(damaged_path, place, byte):
    file = io.BytesIO()
    np.savez_compressed(file, y=Y, u=U)
    content = bytearray(file.getvalue())
    content[place % len(content)] = byte
    damaged_path.write_bytes(content)
    try:
        rollouts, _ = import_recordings(damaged_path)
    except ValueError:
        return
    np.testing.assert_array_equal(rollouts.observations.ravel(), Y)
