import gymnasium as gym
import pytest

from ccf_agents import collect, fit


@pytest.fixture(scope="session")
def env():
    return gym.make("ccf_gym:CCF-Linear-n2d2-v0")


@pytest.fixture(scope="session")
def rollouts(env):
    return collect(env, steps=1000, seed=0)


@pytest.fixture(scope="session")
def model(rollouts):
    return fit(rollouts, order=2, seed=0)
