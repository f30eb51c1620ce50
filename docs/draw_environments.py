"""Draw the pictures of environments.md and print its measured tables.

Run it from the repository's root: `python docs/draw_environments.py`.
"""

from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

from ccf_benchmarks import IdleAgent, Oracle, RandomAgent, episode_costs
from ccf_gym.registry import CANONICAL, MECHANISMS
from ccf_gym.scenes.base import NIGHT
from ccf_gym.systems.linear import lqr_gain
from ccf_gym.systems.trials import unexplained_share
from ccf_gym.task import principal_ratio

IMAGES = Path(__file__).parent / "images"
POSITION = {"view": "position"}
LEANING = {"start": "anywhere", "seed": 6}
PICTURES = {
    "linear": [("Linear-n2d1", {}), ("Linear-n3d2", {}), ("Linear-n4d3", {})],
    "nonlinear": [("Nonlinear-n2d2", {}), ("Nonlinear-n3d2", {}), ("Nonlinear-n4d2", {})],
    "unstable": [("Unstable-n3d2", {})],
    "mass-spring": [("MassSpring", {}), ("MassSpring", POSITION)],
    "chain": [("Chain-m2d2", {}), ("Chain-m3d3", POSITION), ("Chain-m4d2", {})],
    "duffing": [("Duffing", {}), ("Duffing", POSITION)],
    "rigid-body": [("RigidBody", {}), ("RigidBody", POSITION)],
    "docking": [("Docking", {}), ("Docking", POSITION)],
    "mechanisms": [("CartPole", LEANING), ("Arm", {}), ("Acrobot", {})],
    "looks": [
        ("Arm", {"links": 3, "colours": (40, 70, 140), "background": (235, 230, 215)}),
        ("CartPole", {**LEANING, "camera_roll": 0.4}),
        ("CartPole", {**LEANING, "camera_turn": 0.8}),
        ("Acrobot", {"camera_distance": 1.8}),
    ],
}
FAULTS = [{}, {"camera_noise": 20 / 255, "flicker": 0.1}, {"distractors": 2}]
SUITE = {"Linear-n3d2": 14, "MassSpring": 14, "Chain-m3d3": 14, "Docking": 10}


def side_by_side(frames):
    gap = np.full((len(frames[0]), 12, 3), NIGHT, dtype=np.uint8)
    return Image.fromarray(np.hstack([part for frame in frames for part in (gap, frame)][1:]))


def started(name, seed=3, **options):
    env = gym.make(f"CCF-{name}-v0", render_mode="rgb_array", **options)
    return env, env.reset(seed=seed)[0]


def draw_stills():
    for family, scenes in PICTURES.items():
        frames = [started(name, **options)[0].render() for name, options in scenes]
        side_by_side(frames).save(IMAGES / f"env-{family}.png", optimize=True)
    seen = [started("Linear-n3d2", **options)[1] for options in FAULTS]
    seen.append(started("Linear-n3d2", task="setpoint")[1]["goal"])
    enlarged = [frame.repeat(3, axis=0).repeat(3, axis=1) for frame in seen]
    side_by_side(enlarged).save(IMAGES / "env-options.png", optimize=True)


def film(name, idle_steps):
    """Frames of a plant that is left alone at first, and then brought to rest by clipped LQR."""
    env = gym.make(f"CCF-{name}-v0", render_mode="rgb_array", render_size=208).unwrapped
    system, task = env.system, env.task
    gain = lqr_gain(system.A, system.B, task.Q, task.R)
    start = 1.2 * task.start @ (-1.0) ** np.arange(system.size)
    state = env.reset(options={"state": start})[1]["state"]
    for step in range(40):
        yield env.render()
        state = env.step(-gain @ state * (step >= idle_steps))[4]["state"]


def draw_suite():
    films = [film(name, idle_steps) for name, idle_steps in SUITE.items()]
    first, *rest = (side_by_side(frames) for frames in zip(*films, strict=True))
    first.save(IMAGES / "env-suite.gif", save_all=True, append_images=rest, duration=110, loop=0)


def random_episodes(env_id, count=200):
    env = gym.make(env_id, obs_type="state")
    env.action_space.seed(0)
    transitions = []
    for seed in range(count):
        state, ended = env.reset(seed=seed)[1]["state"], False
        while not ended:
            action = env.action_space.sample()
            *_, terminated, truncated, info = env.step(action)
            transitions.append((np.stack([state, info["state"]]), action[None]))
            state, ended = info["state"], terminated or truncated
    return env.unwrapped.system, *map(np.array, zip(*transitions, strict=True))


def print_table():
    print("| id | principal ratio | left by a linear model | its error, in inputs |")
    print("|---|---|---|---|")
    for env_id in (entry.id for entry in CANONICAL):
        system, states, actions = random_episodes(env_id)
        ratio = principal_ratio(np.atleast_2d(np.cov(states[:, 0].T)))
        share = unexplained_share(system, states, actions)
        pushes = states[:, 1] - system.step(states[:, 0], 0 * actions[:, 0])
        rows = system.input_rows
        error = np.sqrt(
            share * np.mean(states[:, 1, rows].var(axis=0) / pushes[:, rows].var(axis=0))
        )
        print(f"| `{env_id}` | {ratio:.3f} | {share:.1%} | {error:.2f} |")


def print_returns():
    print("| id | idle | random inputs | oracle |")
    print("|---|--:|--:|--:|")
    for entry in MECHANISMS:
        env = gym.make(entry.id, obs_type="state")
        agents = IdleAgent(env), RandomAgent(env, 0), Oracle(env)
        returns = [f"{-episode_costs(env, agent, 5).mean():.0f}" for agent in agents]
        print(f"| `{entry.id}` | {' | '.join(returns)} |")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    draw_stills()
    draw_suite()
    print_table()
    print_returns()
