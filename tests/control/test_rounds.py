import gymnasium as gym
import numpy as np
import pytest

from ccf_agents.control import QuadraticCost, learn_in_rounds
from stand_ins import linear, stand_in


class Teetering(gym.Env):
    """z' = 1.5 z + u, which is lost beyond |z| = 2."""

    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)
    observation_space = gym.spaces.Box(-10, 10, (1,), np.float32)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.z = self.np_random.uniform(-0.5, 0.5, 1).astype(np.float32)
        return self.z, {}

    def step(self, action):
        self.z, self.steps = 1.5 * self.z + action, self.steps + 1
        return self.z, 0.0, bool(abs(self.z[0]) > 2), False, {}


def regress(rollouts):
    episodes = [rollouts.episode(index) for index in range(len(rollouts))]
    before = np.vstack([np.hstack([e.observations[:-1], e.actions]) for e in episodes])
    (a,), (b,) = np.linalg.lstsq(before, np.vstack([e.observations[1:] for e in episodes]))[0]
    return stand_in(linear([[a]], [[b]]), np.eye(1), 1, QuadraticCost(1, 0.01), noise=0.1)


def test_later_rounds_keep_an_unstable_plant_alive_and_every_step_is_counted():
    env, seen = Teetering(), []

    def learn(rollouts):
        seen.append(rollouts)
        return regress(rollouts)

    learned = learn_in_rounds(env, learn, rounds=3, steps=100, dither=0.6)
    assert [rollouts.transitions for rollouts in seen] == [100, 200, 300]
    assert learned.transitions == env.steps == 300
    assert len(seen[0]) > 10
    assert list(learned.rollouts.lengths[len(seen[0]) :]) == [20] * 10
    assert learned.agent.model.planning_dynamics.A[0, 0] == pytest.approx(1.5, abs=1e-4)


def test_it_runs_on_vector_envs_and_repeats_under_one_seed():
    runs = [
        learn_in_rounds(gym.vector.SyncVectorEnv([Teetering] * 2), regress, steps=30, seed=seed)
        for seed in (1, 1, 2)
    ]
    assert np.array_equal(runs[0].rollouts.actions, runs[1].rollouts.actions)
    assert not np.array_equal(runs[0].rollouts.actions, runs[2].rollouts.actions)


def test_too_little_dither_warns():
    with pytest.warns(UserWarning, match="cannot tell the plant from its controller"):
        learn_in_rounds(Teetering(), regress, rounds=2, steps=20, dither=0.1)
