import shutil

import gymnasium as gym
import pytest

from ccf_agents import collect, fit
from ccf_agents.cli import main


@pytest.fixture(scope="session")
def spring_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spring")
    rollouts = collect(gym.make("ccf_gym:CCF-MassSpring-v0", image_size=24), 800)
    rollouts.save(folder / "spring.rollouts")
    fit(rollouts, 2).save(folder / "spring.model")
    return folder


@pytest.fixture
def ccf(capsys, tmp_path, monkeypatch, spring_files):
    """Run `ccf` beside spring.rollouts and spring.model; return its status and what it printed."""
    shutil.copytree(spring_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            main(line.split())
            status = 0
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run
