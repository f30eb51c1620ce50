import gymnasium as gym
import numpy as np
import pytest

from ccf_gym import ENV_IDS
from ccf_gym.registry import CANONICAL
from ccf_gym.scenes import shapes
from ccf_gym.scenes.base import object_colours
from ccf_gym.scenes.canvas import Canvas
from ccf_gym.scenes.mixing import Mixing

PHYSICAL = [entry.id for entry in CANONICAL if entry.physical]


def painted_disc(x, y, radius=0.2):
    frames = np.zeros((1, 64, 64, 3), dtype=np.uint8)
    Canvas(frames).paint(shapes.disc(radius), x, y, (255, 255, 255))
    return frames[0, :, :, 0] / 255


@pytest.mark.parametrize(("x", "y"), [(0.0, 0.0), (0.3123, -0.5571), (0.95, -1.02)])
def test_coverage_matches_supersampling_also_at_the_frames_edge(x, y):
    fine = (np.arange(64 * 16) + 0.5) / (32 * 16) - 1
    inside = np.hypot(fine - x, -fine[:, None] - y) < 0.2
    expected = inside.reshape(64, 16, 64, 16).mean(axis=(1, 3))
    np.testing.assert_allclose(painted_disc(x, y), expected, atol=0.07)


def test_a_twentieth_of_a_pixel_of_motion_shows():
    for shift in np.arange(0, 1, 0.05):
        cover = painted_disc(shift / 32, 0.1)
        assert cover.sum(axis=0) @ np.arange(64) / cover.sum() == pytest.approx(
            31.5 + shift, abs=0.02
        )


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_every_direction_of_the_state_shows_in_the_frame(env_id):
    env = gym.make(env_id, view="state").unwrapped
    for seed in range(3):
        state = env.reset(seed=seed)[1]["state"]
        changes = [
            env.observation_of(state + nudge).astype(float) - env.observation_of(state - nudge)
            for nudge in 0.05 * np.diag(env.task.spread)
        ]
        # In grey levels; rounding alone gives about 5.
        assert np.linalg.svd(np.reshape(changes, (len(state), -1)), compute_uv=False)[-1] > 20


@pytest.mark.parametrize(
    "name",
    ["Linear-n3d2", "Linear-n4d3", "Linear-n3d1", "Chain-m4d2", "Duffing", "RigidBody", "Docking"],
)
def test_objects_stay_whole_however_far_the_state_goes(name):
    options = {} if "Linear" in name else {"view": "position"}
    env = gym.make(f"CCF-{name}-v0", image_size=192, **options).unwrapped
    count = (env.system.size + 1) // 2
    colours = [(255, 200, 60)] if name == "Docking" else object_colours(count)

    def areas(state):
        frame = env.observation_of(state)
        return [(frame == colour).all(axis=-1).sum() for colour in colours]

    at_rest = areas(np.zeros(env.system.size))
    assert min(at_rest) > 100
    for state in 1000 * np.random.default_rng(0).normal(size=(8, env.system.size)):
        np.testing.assert_allclose(areas(state), at_rest, rtol=0.08)


@pytest.mark.parametrize("env_id", PHYSICAL)
def test_the_position_view_shows_nothing_of_velocity_or_the_last_action(env_id):
    env = gym.make(env_id, view="position").unwrapped
    size = env.system.size
    to_physical = np.transpose(
        [env.reset(options={"state": z})[1]["physical_state"] for z in np.eye(size)]
    )
    first = env.reset(seed=0)[0]
    frame, *_, info = env.step(np.ones(env.system.inputs))
    stopped = np.linalg.solve(to_physical, info["physical_state"] * np.repeat([1, 0], size // 2))
    assert np.array_equal(env.reset(options={"state": stopped})[0], frame)
    assert not np.array_equal(first, frame)


def test_the_mixing_is_three_invertible_layers():
    mixing = Mixing(4, np.random.default_rng(0))
    states = np.random.default_rng(1).normal(size=(5, 7, 4))
    first, second, last = (np.linalg.inv(weight).T for weight in mixing.weights)
    hidden = mixing(states) @ last
    for inverse in (second, first):
        hidden = np.where(hidden < 0, 5 * hidden, hidden) @ inverse
    np.testing.assert_allclose(hidden, states, atol=1e-10)
    np.testing.assert_allclose(np.linalg.norm(mixing.weights, axis=1), 1)
    assert np.linalg.cond(mixing.weights).max() < 2.2  # a single draw's is typically 8
