from collections import defaultdict

import gymnasium as gym
import numpy as np
import pygame
import pytest

from ccf_gym.window import keyboard_action, quit_requested


@pytest.fixture
def env(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with gym.make("CCF-Docking-v0", render_mode="human") as env:
        env.reset(seed=0)
        yield env


def test_the_window_shows_the_rendered_frame_until_closed(env):
    twin = gym.make("CCF-Docking-v0", render_mode="rgb_array", render_size=512)
    twin.reset(seed=0)
    for each in (env, twin):
        each.step([1, -1])
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert np.array_equal(shown, twin.render())
    env.close()
    assert not pygame.display.get_init()
    assert keyboard_action(2).tolist() == [0, 0]
    assert not quit_requested()


@pytest.mark.parametrize(
    ("keys", "action"),
    [
        ([pygame.K_RIGHT, pygame.K_a], [1, 0, -1]),
        ([pygame.K_DOWN, pygame.K_LSHIFT], [0, -0.5, 0]),
        ([pygame.K_LEFT, pygame.K_RIGHT], [0, 0, 0]),
    ],
)
def test_held_keys_become_an_action(env, monkeypatch, keys, action):
    held = defaultdict(bool, dict.fromkeys(keys, True))
    monkeypatch.setattr(pygame.key, "get_pressed", lambda: held)
    assert keyboard_action(3).tolist() == action


@pytest.mark.parametrize("event", [(pygame.QUIT, {}), (pygame.KEYDOWN, {"key": pygame.K_ESCAPE})])
def test_a_request_to_quit_survives_a_step(env, event):
    assert not quit_requested()
    pygame.event.post(pygame.event.Event(*event))
    env.step(keyboard_action(2))
    assert quit_requested()
