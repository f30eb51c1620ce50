import shutil

import gymnasium as gym
import pytest

from ccf_agents import collect, fit


@pytest.fixture(scope="session")
def spring_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spring")
    rollouts = collect(gym.make("ccf_gym:CCF-MassSpring-v0", image_size=24), 800)
    rollouts.save(folder / "spring.rollouts")
    fit(rollouts, 2).save(folder / "spring.model")
    return folder


@pytest.fixture
def ccf(ccf, tmp_path, spring_files):
    """Run a line of `ccf` beside spring.rollouts and spring.model."""
    shutil.copytree(spring_files, tmp_path, dirs_exist_ok=True)
    return lambda line: ccf(*line.split())
