import gymnasium as gym
import numpy as np
import pytest

from ccf_agents import Rollouts, import_recordings


class Accumulator(gym.Env):
    """x' = x + sum(u), observed with the step count; writes every observation into one buffer."""

    dt = 0.25

    def __init__(self, low=-1.0, high=3.0, shape=(2,), ends_above=np.inf, ends_after=np.inf):
        self.action_space = gym.spaces.Box(low, high, shape, np.float32)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.ends_above, self.ends_after = ends_above, ends_after
        self.x = np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x[:] = self.np_random.uniform(-1, 1), 0
        return self.x, {"state": 2 * self.x}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = -self.x[0]
        self.x += np.sum(action, dtype=np.float64), 1
        ended = bool(self.x[0] > self.ends_above), bool(self.x[1] >= self.ends_after)
        return self.x, reward, *ended, {"state": 2 * self.x}


@pytest.fixture
def accumulator():
    return Accumulator


@pytest.fixture(scope="session")
def sample():
    """Two episodes of small pictures, with every optional field. The fixture file holds these."""
    pictures = np.arange(7 * 4 * 6 * 3).reshape(7, 4, 6, 3) % 251
    actions, states = np.linspace(-1, 1, 10).reshape(5, 2), np.arange(21.0).reshape(7, 3)
    return Rollouts.from_arrays(
        [pictures[:3], pictures[3:]],
        [actions[:2], actions[2:]],
        [[0.5, -1.0], [2.0, 3.0, -4.0]],
        action_bounds=([-1, -2], [1, 2]),
        dt=0.05,
        terminated=[True, False],
        states=[states[:3], states[3:]],
        input_names=["<b>force</b>", "Größe"],
    )


@pytest.fixture(scope="session")
def assert_same():
    def check(first, second):
        for name in Rollouts.__dataclass_fields__:
            np.testing.assert_equal(getattr(first, name), getattr(second, name), err_msg=name)
        assert first.observations.dtype == second.observations.dtype

    return check


@pytest.fixture
def read(tmp_path):
    def run(content, name="log.txt", **options):
        if content is not None:
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        options = {"inputs": "u", "outputs": "y", **options}
        rollouts, notes = import_recordings(tmp_path / name, **options)
        return rollouts, "\n".join(notes[0][1])

    return run
