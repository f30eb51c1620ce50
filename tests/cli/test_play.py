import re
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import imageio.v3 as iio
import numpy as np
import pygame
import pytest

from ccf_agents import Rollouts, WorldModel
from ccf_agents.cli import players, watching
from ccf_agents.films import gif_bytes
from ccf_benchmarks import IdleAgent, episode_costs
from ccf_benchmarks.oracle import Oracle

SPRING = "play CCF-MassSpring-v0 --options image_size=24"


def returns(printed):
    return [float(value) for value in re.findall(r"Episode \d+: return (\S+)", printed)]


def test_returns_are_the_envs_own_and_the_model_nearly_matches_the_oracle(ccf):
    env = gym.make("CCF-MassSpring-v0")
    idle, best = (-episode_costs(env, each, 3, seed=7) for each in (IdleAgent(env), Oracle(env)))
    line = f"{SPRING} --episodes 3 --seed 7"
    assert returns(ccf(f"{line} --agent idle")[1]) == pytest.approx(idle, rel=1e-3)
    assert returns(ccf(f"{line} --model spring.model")[1]) == pytest.approx(best, rel=0.03)
    assert ccf(f"{line} --agent random") == ccf(f"{line} --agent random")


@pytest.mark.parametrize("name", ["a.gif", "a.mp4"])
def test_a_film_shows_the_episode(ccf, name):
    assert ccf(f"{SPRING} render_size=65 --agent idle --episodes 1 --steps 6 --out {name}")[0] == 0
    env = gym.make("CCF-MassSpring-v0", render_mode="rgb_array_list", render_size=65)
    env.reset(seed=0)
    for _ in range(6):
        env.step([0.0])
    film = iio.imread(name, plugin="pyav" if "mp4" in name else "pillow")[:, :65, :65, :3]
    distances = np.abs(film[:, None] - np.array(env.render(), dtype=float)).mean((2, 3, 4))
    assert distances.argmin(1).tolist() == list(range(7))


def test_a_gif_takes_frames_with_an_alpha_channel():
    frames = [np.full((8, 8, 4), (shade, 0, 0, 255), np.uint8) for shade in (40, 200)]
    assert iio.imread(gif_bytes(frames, 10))[:, 0, 0, 0].tolist() == [40, 200]


def test_the_controller_holds_a_goal_picture(ccf):
    replace(WorldModel.load("spring.model"), cost=None).save("aimless")
    env = gym.make("CCF-MassSpring-v0", image_size=24)
    system = env.unwrapped.system
    goal = np.linalg.solve(np.eye(2) - system.A, system.B @ [0.6])
    iio.imwrite("goal.png", env.unwrapped.observation_of(goal).repeat(3, 0).repeat(3, 1))
    assert "--goal" in ccf(f"{SPRING} --model aimless")[1]
    printed = ccf(f"{SPRING} --model aimless --goal goal.png --episodes 1 --steps 30")[1]
    longer = ccf(f"{SPRING} --model aimless --goal goal.png --episodes 1 --steps 40")[1]
    cost_a_step = (returns(printed)[0] - returns(longer)[0]) / 10
    assert cost_a_step == pytest.approx(env.unwrapped.task.cost(goal, np.array([0.6])), rel=0.05)


def test_the_keyboard_steers_another_authors_env_until_escape(ccf, monkeypatch):
    presses = []

    def hold_right(inputs):
        presses.append(inputs)
        if len(presses) == 4:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))
        return np.ones(inputs)

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(players, "keyboard_action", hold_right)
    status, printed = ccf("play Pendulum-v1 --fps 1000")
    env = gym.make("Pendulum-v1")
    env.reset(seed=0)
    assert (status, "left/right" in printed) == (0, True)
    assert returns(printed) == pytest.approx([sum(env.step([2.0])[1] for _ in range(4))], rel=1e-3)


def test_a_long_film_is_cut_and_says_so(ccf, monkeypatch):
    monkeypatch.setattr(watching, "FILM_BYTES", 3 * 256 * 256 * 3)
    assert "only the first 3 frames" in ccf(f"{SPRING} --agent random --out a.gif")[1]


def test_no_display_is_explained(ccf, monkeypatch):
    monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)
    monkeypatch.setattr(pygame.display, "init", lambda: None)
    monkeypatch.setattr(pygame.display, "get_driver", lambda: "offscreen")
    assert "no display" in ccf(SPRING)[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("play CCF-MassSpring-v0 --model spring.model", "(24, 24, 3)"),
        ("play CartPole-v1 --agent idle", "known to be idle"),
        (f"{SPRING} --agent mpc", "needs --model"),
        (f"{SPRING} --agent idle --model spring.model", "not for --agent idle"),
        (f"{SPRING} --agent idle --out a.avi", ".gif or .mp4"),
        (f"{SPRING} --agent idle --out wide.gif", "--overwrite"),
        (f"{SPRING} --agent idle --fps 0", "fps must be"),
        (f"{SPRING} --agent idle --episodes 0", "episodes must be"),
        (f"{SPRING} --model spring.model --goal wide.gif --out a.gif", "must be 24x24"),
        (f"{SPRING} --model spring.model --goal spring.model", "cannot identify image"),
        (f"{SPRING} task=setpoint --model spring.model --goal wide.gif", "its own goals"),
    ],
)
def test_bad_input_is_one_line(ccf, line, message):
    iio.imwrite("wide.gif", np.zeros((24, 48, 3), np.uint8))
    status, printed = ccf(line)
    assert (status, printed.count("\n")) == (1, 1)
    assert message in printed
    assert not Path("a.gif").exists()


def test_collecting_under_a_models_controller_keeps_the_plant_near_rest(ccf):
    line = "collect CCF-MassSpring-v0 --options image_size=24 --steps 200 --out "
    assert ccf(line + "random")[0] == ccf(line + "held --policy spring.model --dither 0.5")[0] == 0
    random, held = (
        Rollouts.load(name).rewards.reshape(-1, 20)[:, -1] for name in ("random", "held")
    )
    assert held.mean() > 0.1 * random.mean()
