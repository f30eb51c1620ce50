"""The cart-pole, the arm and the acrobot: their physics, tasks and pictures."""

import gymnasium as gym
import numpy as np
import pytest
from numpy import cos, sin
from scipy.integrate import solve_ivp

from ccf_gym.systems.linkage import Link, Linkage

G = 9.81
CORAL = (255, 99, 88)


def make(name, **options):
    return gym.make(f"CCF-{name}-v0", **options).unwrapped


def cart_pole(state, u):
    """A cart of 2 kg with a rod of 0.5 kg and 0.8 m, leaning left at a positive angle."""
    _, angle, speed, spin = state
    moment = 0.5 * 0.4
    M = [[2.5, -moment * cos(angle)], [-moment * cos(angle), 0.5 * 0.8**2 / 3]]
    forces = [10 * u[0] - speed - moment * sin(angle) * spin**2, moment * G * sin(angle)]
    return [speed, spin, *np.linalg.solve(M, np.subtract(forces, [0, 0.002 * spin]))]


def two_links(state, torques, gravity, damping):
    """Rods of 1.5 and 0.7 kg, 0.6 and 0.9 m long; the first is upright at 0."""
    (a, b), (da, db) = state[:2], state[-2:]
    (m1, m2), (l1, l2) = (1.5, 0.7), (0.6, 0.9)
    outer, cross = m2 * l2**2 / 3, m2 * l1 * l2 / 2
    both = outer + cross * cos(b)
    M = [[m1 * l1**2 / 3 + m2 * l1**2 + outer + 2 * cross * cos(b), both], [both, outer]]
    whirl = cross * sin(b) * np.array([2 * da * db + db**2, -(da**2)])
    weight = m2 * l2 / 2 * sin(a + b) + np.array([(m1 / 2 + m2) * l1 * sin(a), 0])
    forces = torques + whirl + gravity * weight - damping * state[-2:]
    return [da, db, *np.zeros(len(state) - 4), *np.linalg.solve(M, forces)]


RODS = {"mass": (1.5, 0.7), "length": (0.6, 0.9)}
TEXTBOOK = {
    "CartPole": ({"cart_mass": 2, "pole_mass": 0.5, "length": 0.8, "start": "anywhere"}, cart_pole),
    "Acrobot": (RODS, lambda z, u: two_links(z, np.array([0, 6 * u[0]]), G, 0.05)),
    "Arm": (RODS, lambda z, u: two_links(z, 1.5 * u, 0, 0.3)),
}


@pytest.mark.parametrize("name", TEXTBOOK)
def test_steps_follow_the_textbooks_equations(name):
    options, equations = TEXTBOOK[name]
    env = make(name, obs_type="state", **options)
    state = env.reset(seed=100)[1]["state"]
    for u in np.random.default_rng(0).uniform(-1, 1, (20, *env.action_space.shape)):
        exact = solve_ivp(lambda _, z, u=u: equations(z, u), (0, env.dt), state, rtol=1e-9).y[:, -1]
        state = env.step(u)[4]["state"]
        np.testing.assert_allclose(state, exact, atol=2e-3)


def test_any_chain_of_slides_and_hinges_keeps_its_energy():
    links = [Link(True, 1, 0.5), Link(False, 2, 0.3, heading=1), Link(True, 0.5, 0.7)]
    system = Linkage([*links, Link(False, 1, 0.2, drive=1)], G, dt=0.005)
    masses, lengths = np.array([(link.mass, link.length) for link in system.links]).T

    def energy(state):
        q, v = state[:4], state[4:]
        (near, far, along), (near2, far2, along2) = system.ends(q), system.ends(q + 1e-7 * v)
        speeds, spins = abs(near2 + far2 - near - far) / 2e-7, abs(along2 - along) / 1e-7
        return masses @ (speeds**2 / 2 + (lengths * spins) ** 2 / 24 + G * (near + far).imag / 2)

    first = state = np.array([0.3, 0.2, -1, 0.1, 2, -1, 3, 0.5])
    for _ in range(100):
        state = system.step(state, np.array([3.0]))
    assert np.abs(state - first).min() > 0.1
    assert energy(state) - energy(first) == pytest.approx(3 * (state[3] - first[3]), abs=1e-3)


def test_the_upright_poles_are_the_textbooks():
    env = make("CartPole", cart_damping=0, pole_damping=0)
    A, _ = env.system.linearize(np.zeros(4), np.zeros(1))
    falling = np.sqrt(G / (0.5 * (4 / 3 - 0.2 / 1.2)))
    assert np.linalg.eigvals(A).real.max() == pytest.approx(np.exp(falling * env.dt), rel=1e-6)


def test_bumpers_keep_the_cart_in_view():
    env = make("CartPole")
    env.reset(seed=0)
    steps = [env.step([1.0]) for _ in range(60)]
    assert 1.5 < max(info["state"][0] for *_, info in steps) < 1.75
    assert all((frame == CORAL).all(axis=-1).sum() > 8 for frame, *_ in steps)


@pytest.mark.parametrize(
    ("name", "options", "best", "worst"),
    [
        ("CartPole", {}, [0, 2 * np.pi, 0, 0], [0, np.pi, 0, 0]),
        ("Acrobot", {}, [0, 0, 0, 0], [np.pi, 0, 0, 0]),
        ("Arm", {}, [0, np.pi / 2, 0.5, 0.5, 0, 0], [np.pi, 0, 0.5, 0.5, 0, 0]),
        ("Arm", {"sparse": True}, [0, 1.4, 0.5, 0.5, 0, 0], [0, 1, 0.5, 0.5, 0, 0]),
    ],
)
def test_rewards_run_from_0_to_1(name, options, best, worst):
    env = make(name, **options)
    for state, expected in ((best, 1), (worst, 0)):
        env.reset(options={"state": state})
        assert env.step(np.zeros(env.action_space.shape))[1] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("links", [1, 2, 3, 4])
def test_the_target_stays_within_an_episode_and_moves_between_them(links):
    env = make("Arm", links=links, obs_type="state")
    targets = np.array([env.reset(seed=seed)[0][links:] for seed in range(20)])
    assert targets.std(axis=0).min() > 0.1 * links
    assert np.hypot(*targets.T).max() <= 0.5 * links + 1e-6
    for _ in range(10):
        obs = env.step(np.ones(links))[0]
    assert np.array_equal(obs[links:], targets[-1])


@pytest.mark.parametrize(("roll", "turn", "distance"), [(0, 0, 1), (0.5, 0, 1.5), (-0.3, 0.7, 1.2)])
def test_the_target_appears_where_a_pinhole_camera_puts_it(roll, turn, distance):
    camera = {"camera_roll": roll, "camera_turn": turn, "camera_distance": distance}
    env = make("Arm", colours=[(0, 0, 0), (0, 0, 0), (255, 0, 0)], background=(0, 0, 0), **camera)
    frame = env.observation_of([np.pi, 0, 0.7, 0.4, 0, 0]).astype(float)
    red = np.maximum(frame[..., 0] - frame[..., 2], 0)
    seen = [red.sum(axis=axis) @ np.arange(64) / red.sum() for axis in (0, 1)]
    focal = 32 / np.tan(np.pi / 8)
    eye = distance * 1.15 * focal / 32 * np.array([-sin(turn), 0, cos(turn)])
    ray, forward = np.array([0.7, 0.4, 0]) - eye, -eye / np.linalg.norm(eye)
    right = np.cross(forward, [0, 1, 0])
    x, y = focal * np.array([ray @ right, ray[1]]) / (ray @ forward)
    expected = 31.5 + x * cos(roll) - y * sin(roll), 31.5 - x * sin(roll) - y * cos(roll)
    np.testing.assert_allclose(seen, expected, atol=0.05)


def test_frames_show_small_turns_and_no_speed():
    env = make("Acrobot")
    frame = env.observation_of([2, 1, 0, 0])
    assert np.array_equal(frame, env.observation_of([2, 1, 3, -3]))
    assert np.abs(frame.astype(int) - env.observation_of([2, 1.005, 0, 0])).max() >= 5


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Arm", {"links": 5}, "links must be from 1 to 4"),
        ("Arm", {"mass": (1, 2, 3)}, r"mass must have shape \(\) or \(2,\)"),
        ("Arm", {"mass": 1e-5}, "too fast to simulate"),
        ("Acrobot", {"length": (1, 0)}, "length must be greater than 0"),
        ("Acrobot", {"task": "setpoint"}, "a mechanism has its own reward"),
        ("CartPole", {"start": "up"}, "start must be one of 'hanging'"),
        ("CartPole", {"colours": (0, 0, 300)}, "RGB levels from 0 to 255"),
        ("CartPole", {"camera_turn": 30}, "camera_turn must be from -1.1 to 1.1"),
    ],
)
def test_bad_parameters_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        make(name, **options)
