"""What every id promises."""

import copy
import os
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

import ccf_gym
from ccf_gym.registry import ENTRIES, MECHANISMS

every_id = pytest.mark.parametrize("env_id", ccf_gym.ENV_IDS)
EVERYTHING = {
    "task": "reference",
    "process_noise": 0.05,
    "disturbance": 0.1,
    "delay": 2,
    "camera_noise": 0.02,
    "flicker": 0.1,
    "distractors": 2,
}


def with_everything(env_id):
    has_own_reward = env_id in [entry.id for entry in MECHANISMS]
    return gym.make(env_id, **EVERYTHING | ({"task": "regulation"} if has_own_reward else {}))


def play(env, steps=4):
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, *env.action_space.shape))
    return [env.step(action) for action in actions.astype(np.float32)]


def same(first, second):
    return data_equivalence(first, second, exact=True)


def check_with_both_checkers(env):
    from stable_baselines3.common.env_checker import check_env as check_for_sb3

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
        check_for_sb3(env)


@pytest.fixture(autouse=True)
def no_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("ccf_gym.window.time.sleep", lambda _: None)


@every_id
def test_passes_both_checkers_without_warnings(env_id):
    check_with_both_checkers(gym.make(env_id))


@pytest.mark.parametrize(
    "options",
    [
        EVERYTHING,
        {"obs_type": "state", "task": "setpoint"},
        {"obs_type": "mixed", "view": "position"},
        {"view": "position", "image_size": 37},
    ],
)
def test_options_pass_both_checkers(options):
    check_with_both_checkers(gym.make("CCF-Chain-m2d2-v0", **options))


def test_a_users_plant_passes_both_checkers():
    check_with_both_checkers(ccf_gym.from_matrices([[0.9, 0.3], [-0.3, 0.9]], [0, 1]))


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.id)
def test_the_table_of_ids_tells_the_truth(entry):
    env = gym.make(entry.id)
    assert env.unwrapped.system.orders == entry.orders
    sizes = entry.sizes or (sum(entry.orders), len(entry.orders))
    assert (env.unwrapped.system.size, *env.action_space.shape) == sizes
    assert env.unwrapped.task.steps == env.spec.max_episode_steps
    assert ("physical_state" in env.reset(seed=0)[1]) == entry.physical
    assert (env.unwrapped.dt is not None) == entry.physical
    assert gym.envs.registration.EnvSpec.from_json(env.spec.to_json()) == env.spec


@every_id
def test_the_seed_decides_the_episode(env_id):
    env = with_everything(env_id)
    first, other, again = ([env.reset(seed=seed), *play(env)] for seed in (1, 2, 1))
    assert same(first, again)
    assert not same(first[0][1]["state"], other[0][1]["state"])


@every_id
def test_copies_and_snapshots_continue_an_episode(env_id):
    env = with_everything(env_id)
    env.reset(seed=0)
    play(env)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    snapshot = env.unwrapped.get_state()
    future = [*play(env), env.reset()]
    for other in copies:
        assert same([*play(other), other.reset()], future)
    for _ in range(2):
        env.unwrapped.set_state(snapshot)
        assert same([*play(env), env.reset()], future)


def test_every_id_runs_in_a_spawned_subprocess():
    from stable_baselines3.common.vec_env import SubprocVecEnv

    class Switch(gym.Wrapper):
        """Lets one worker, which is slow to start, serve every id."""

        def switch(self, env_id):
            self.env = gym.make(f"ccf_gym:{env_id}")

    worker = SubprocVecEnv([lambda: Switch(gym.make("ccf_gym:CCF-Duffing-v0"))], "spawn")
    try:
        for env_id in ccf_gym.ENV_IDS:
            local = gym.make(env_id)
            worker.env_method("switch", env_id)
            worker.seed(3)
            assert same(worker.reset()[0], local.reset(seed=3)[0])
            action = np.full(local.action_space.shape, 0.5, dtype=np.float32)
            assert same(worker.step(action[None])[0][0], local.step(action)[0])
    finally:
        worker.close()


def test_no_id_needs_torch_pygame_or_a_display():
    script = """
import sys, gymnasium as gym, ccf_gym
assert "scipy" not in sys.modules
for env_id in ccf_gym.ENV_IDS:
    env = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=0)
    env.step(env.action_space.sample())
    assert env.render().shape == (256, 256, 3)
    env.close()
assert not {"torch", "pygame"} & set(sys.modules)
"""
    headless = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    subprocess.run([sys.executable, "-c", script], env=headless, check=True)
