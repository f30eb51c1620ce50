import gc
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from ccf_agents import collect, pixel_env
from ccf_agents.cli.environment import make_env
from ccf_agents.data.shrinking import shrink

installed = pytest.mark.skipif(find_spec("dm_control") is None, reason="needs the mujoco extra")
renders = pytest.mark.skipif(not os.environ.get("MUJOCO_GL"), reason="needs MUJOCO_GL")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "dm_control.suite", None)
    with pytest.raises(ValueError, match=r"pip install \"ccf-gym\[mujoco\]\""):
        pixel_env("dm_control/cartpole-swingup")


@installed
@pytest.mark.parametrize(
    ("name", "camera", "message"),
    [
        ("cart-swingup", 0, "no domain 'cart'.* cartpole"),
        ("cartpole-swing", 0, "no task 'swing'.* swingup"),
        ("cartpole-swingup", 2, "camera must be one of {0: 'fixed', 1: 'lookatcart'}"),
    ],
)
def test_what_does_not_exist_is_refused_with_what_does(name, camera, message):
    with pytest.raises(ValueError, match=message):
        pixel_env(f"dm_control/{name}", camera=camera)


@installed
def test_without_a_renderer_the_error_says_how_to_get_one():
    code = "import ccf_agents; ccf_agents.pixel_env('dm_control/cartpole-balance')"
    env = os.environ | {"MUJOCO_GL": "off"}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert "libosmesa6" in done.stderr.splitlines()[-1]


@installed
def test_an_episode_is_cut_at_the_time_limit():
    env = make_env("dm_control/pendulum-swingup", ["pixels=false"])
    rollouts = collect(env, 1001, episode_steps=None)
    assert (rollouts.lengths.tolist(), rollouts.terminated.any()) == ([1000, 1], False)


@installed
@renders
def test_pictures_and_rewards_are_those_of_the_task_itself():
    env = pixel_env("dm_control/cartpole-balance-v0", 4, size=48, camera="lookatcart")
    from dm_control import suite

    first, other, again = (env.reset(seed=seed)[0] for seed in (1, 2, 1))
    assert (first == again).all()
    assert (first != other).any()
    bare = suite.load("cartpole", "balance")
    bare.reset()
    with bare.physics.reset_context():
        bare.physics.set_state(env.unwrapped.physics.get_state())
    obs, reward, *_ = env.step(np.array([0.5], np.float32))
    assert reward == pytest.approx(sum(bare.step([0.5]).reward for _ in range(4)))
    assert env.dt == pytest.approx(bare.physics.time())
    assert np.abs(obs - bare.physics.render(48, 48, 1).astype(int)).mean() < 1
    bare.physics.free()
    env.close()
    env.close()


@installed
@renders
def test_gymnasium_renders_small_what_it_would_render_large_beside_another_camera():
    with pixel_env("InvertedPendulum-v5") as env, pixel_env("dm_control/reacher-easy") as other:
        before, _ = other.reset(seed=0)
        small, _ = env.reset(seed=0)
        large = env.render()
        assert large.shape == (480, 480, 3)
        assert small.std() > 5
        assert np.abs(small - shrink(large).astype(int)).mean() < 0.2
        assert (other.reset(seed=0)[0] == before).all()


@installed
@renders
@pytest.mark.parametrize("name", ["InvertedPendulum-v5", "dm_control/pendulum-swingup"])
def test_an_env_that_is_gone_leaves_the_pictures_of_the_next_alone(name):
    gone = pixel_env("InvertedPendulum-v5")
    gone.close()
    with pixel_env(name) as env:
        before, _ = env.reset(seed=0)
        del gone
        gc.collect()
        assert (env.reset(seed=0)[0] == before).all()
