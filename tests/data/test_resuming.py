import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from ccf_agents import Rollouts, collect
from ccf_agents.data import journal
from ccf_gym.env import CCFEnv

ENV = "CCF-MassSpring-v0"
COMMAND = ("collect", ENV, "--out", "a", "--options", "obs_type=state", "--episode-steps", "10")


def unbroken(steps):
    return collect(gym.make(ENV, obs_type="state"), steps=steps, episode_steps=10)


@pytest.fixture
def interrupt(monkeypatch):
    """Make the env's 36th step from now a Ctrl-C; the list grows by one with every step."""
    calls, step = [], CCFEnv.step

    def counted(env, action):
        calls.append(action)
        if len(calls) == 36:
            raise KeyboardInterrupt
        return step(env, action)

    monkeypatch.setattr(CCFEnv, "step", counted)
    return calls


@pytest.mark.parametrize("steps", [55, 25])
def test_after_ctrl_c_the_run_resumes_to_the_same_result(ccf, interrupt, assert_same, steps):
    status, printed = ccf(*COMMAND, "--steps", 50)
    assert (status, Path("a").exists()) == (130, False)
    assert "resume" in printed
    assert ccf(*COMMAND, "--steps", steps)[0] == 0
    assert len(interrupt) == 36 + max(steps - 30, 0)
    assert_same(Rollouts.load("a"), unbroken(steps))
    assert list(Path().iterdir()) == [Path("a")]


def test_a_long_episode_is_kept_as_far_as_it_got(ccf, interrupt, monkeypatch):
    monkeypatch.setattr(journal, "COMMIT_SECONDS", 0.0)
    command = (*COMMAND[:-1], "None", "--steps", 40)
    ccf(*command)
    ccf(*command)
    assert Rollouts.load("a").lengths.tolist() == [35, 5]


@pytest.mark.parametrize(
    ("damage", "extra", "message"),
    [
        (None, ("--seed", 1), "had seed 0, not 1"),
        ("progress.json", (), "damaged"),
        ("observations.bin", (), "cut off"),
    ],
)
def test_an_unusable_run_is_discarded_only_when_asked(ccf, interrupt, damage, extra, message):
    ccf(*COMMAND)
    if damage:
        Path("a.partial", damage).write_text("x")
    status, printed = ccf(*COMMAND, *extra)
    assert status == 1
    assert message in printed
    assert ccf(*COMMAND, *extra, "--steps", 12, "--overwrite")[0] == 0
    assert len(interrupt) == 36 + 12


def test_a_folder_that_is_not_ours_is_left_alone(ccf):
    Path("a.partial").mkdir()
    Path("a.partial/notes.txt").write_text("mine")
    assert "in the way" in ccf(*COMMAND, "--overwrite")[1]
    assert list(Path("a.partial").iterdir()) == [Path("a.partial/notes.txt")]


def test_a_killed_run_resumes_and_a_live_one_is_not_disturbed(ccf):
    script = (
        "from ccf_agents.data import journal; journal.COMMIT_SECONDS = 0.2;"
        "from ccf_agents.cli import main; main()"
    )
    progress = Path("a.partial/progress.json")
    with subprocess.Popen([sys.executable, "-c", script, *COMMAND, "--steps", "500000"]) as child:
        try:
            while not progress.exists() or '"rows": 0' in progress.read_text():
                assert child.poll() is None
                time.sleep(0.02)
            if sys.platform != "win32":
                assert "another run" in ccf(*COMMAND)[1]
        finally:
            child.kill()
    status, printed = ccf(*COMMAND, "--steps", 3000)
    assert (status, "Resuming" in printed) == (0, True)
    resumed = Rollouts.load("a")
    plant = gym.make(ENV).unwrapped.system
    assert resumed.transitions == 3000
    for index in range(len(resumed)):
        observations, actions, _, states = resumed.episode(index)
        np.testing.assert_allclose(states[1:], plant.step(states[:-1], actions))
        np.testing.assert_allclose(observations, states, rtol=1e-6)
