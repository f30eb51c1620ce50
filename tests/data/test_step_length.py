import gymnasium as gym
import pytest
from gymnasium.wrappers import ClipAction, MaxAndSkipObservation, RepeatAction
from stable_baselines3.common.atari_wrappers import MaxAndSkipEnv

from ccf_agents import collect, pixel_env


class Clock(gym.Wrapper):
    """Adds up the time that passes in the pendulum itself."""

    seconds = 0.0

    def step(self, action):
        self.seconds += self.unwrapped.dt
        return self.env.step(action)


class SaysItsStep(RepeatAction):
    dt = 0.15


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: RepeatAction(env, 3),
        lambda env: MaxAndSkipObservation(env, 4),
        lambda env: MaxAndSkipEnv(env, 2),
        lambda env: ClipAction(RepeatAction(MaxAndSkipObservation(env, 2), 3)),
        lambda env: RepeatAction(SaysItsStep(env, 3), 2),
    ],
)
@pytest.mark.parametrize("vector", [False, True])
def test_dt_is_the_time_that_a_step_takes(wrap, vector):
    env = wrap(clock := Clock(gym.make("Pendulum-v1")))
    env = gym.vector.SyncVectorEnv([lambda: env]) if vector else env
    assert collect(env, 5, action_bounds=(-2, 2)).dt == pytest.approx(clock.seconds / 5)


def test_repeats_around_pixel_env_multiply_its_own():
    env = RepeatAction(pixel_env("CCF-MassSpring-v0", action_repeat=2), 3)
    assert collect(env, 3).dt == pytest.approx(6 * env.unwrapped.dt)


def test_repeats_in_worker_processes_leave_dt_unknown():
    envs = gym.vector.AsyncVectorEnv([lambda: RepeatAction(gym.make("Pendulum-v1"), 3)])
    try:
        assert collect(envs, 3).dt is None
    finally:
        envs.close()
