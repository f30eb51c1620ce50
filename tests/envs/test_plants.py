"""The plants against their equations, worked out another way."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ccf_gym import ENV_IDS
from ccf_gym.systems.trials import roll_out, unexplained_share

NONLINEAR = [env_id for env_id in ENV_IDS if "Nonlinear" in env_id]
SPRING = {"mass": 2.0, "stiffness": 30.0, "damping": 0.7, "force": 3.0, "dt": 0.21}


def physical_steps(env_id, **parameters):
    """(physical state, action, next physical state) along an episode."""
    env = gym.make(env_id, obs_type="state", **parameters)
    before = env.reset(seed=0)[1]["physical_state"]
    for action in np.random.default_rng(0).uniform(-1, 1, (4, *env.action_space.shape)):
        after = env.step(action)[4]["physical_state"]
        yield before, action, after
        before = after


def integrate(acceleration, state, action, dt):
    def slope(_, x):
        q, v = np.split(x, 2)
        return [*v, *acceleration(q, v, action)]

    return solve_ivp(slope, (0, dt), state, "DOP853", rtol=1e-11, atol=1e-12).y[:, -1]


@pytest.mark.parametrize(
    ("name", "driven"),
    [
        ("MassSpring", [0]),
        ("Chain-m2d1", [0]),
        ("Chain-m2d2", [0, 1]),
        ("Chain-m3d3", [0, 1, 2]),
        ("Chain-m4d2", [0, 3]),
    ],
)
def test_masses_obey_newton(name, driven):
    def acceleration(q, v, action):
        tension = 30.0 * np.diff([0, *q, 0]) + 0.7 * np.diff([0, *v, 0])
        forces = np.diff(tension) if len(q) > 1 else -tension[:1]
        forces[driven] += 3.0 * action
        return forces / 2.0

    for before, action, after in physical_steps(f"CCF-{name}-v0", **SPRING):
        np.testing.assert_allclose(after, integrate(acceleration, before, action, 0.21), atol=1e-8)


def test_docking_obeys_clohessy_and_wiltshire():
    n = 1.13e-3

    def acceleration(q, v, action):
        return np.array([3 * n**2 * q[0] + 2 * n * v[1], -2 * n * v[0]]) + 0.5 / 500 * action

    for before, action, after in physical_steps("CCF-Docking-v0"):
        np.testing.assert_allclose(after, integrate(acceleration, before, action, 60), atol=1e-8)


def test_duffing_is_semi_implicit_euler():
    for (q, v), (u,), after in physical_steps("CCF-Duffing-v0", **SPRING, hardening=5.0):
        speed = v + 0.21 * (3.0 * u - 30.0 * q - 5.0 * q**3 - 0.7 * v) / 2.0
        np.testing.assert_allclose(after, [q + 0.21 * speed, speed])
    info = gym.make("CCF-Duffing-v0").reset(seed=0)[1]
    q, v = info["physical_state"]
    np.testing.assert_allclose(info["state"], [q - 0.25 * v, q])


def test_the_rigid_body_is_equation_4():
    for (q, v), (u,), after in physical_steps("CCF-RigidBody-v0", mass=4.0, force=3.0, dt=0.5):
        np.testing.assert_allclose(after, [q + 0.5 * v, v + 0.5 * 3.0 * u / 4.0])
    system = gym.make("CCF-RigidBody-v0").unwrapped.system
    assert (system.A.tolist(), system.B.tolist()) == ([[0, 1], [-1, 2]], [[0], [1]])


def test_the_spring_is_sampled_coarsely_enough_to_matter():
    poles = np.linalg.eigvals(gym.make("CCF-MassSpring-v0").unwrapped.system.A)
    assert np.abs(np.angle(poles)).min() >= 0.3


@pytest.mark.parametrize(("name", "radius"), [("Linear", 0.99), ("Unstable", 1.05)])
def test_random_plants_differ_by_seed_and_have_their_radius(name, radius):
    env_id = f"CCF-{name}-n3d2-v0"
    plants = [gym.make(env_id, system_seed=seed).unwrapped.system for seed in range(3)]
    assert len({plant.A.tobytes() for plant in plants}) == 3
    for plant in plants:
        assert np.abs(np.linalg.eigvals(plant.A)).max() == pytest.approx(radius)


@pytest.mark.parametrize("env_id", [*NONLINEAR, "CCF-Duffing-v0", "CCF-Chain-m2d2-v0"])
def test_jacobians_match_finite_differences(env_id):
    env, rng = gym.make(env_id).unwrapped, np.random.default_rng(0)
    system = env.system
    states = env.task.spread * rng.normal(size=(2, 3, system.size))
    actions = rng.uniform(-1, 1, (2, 3, system.inputs))
    jacobian = np.concatenate(system.linearize(states, actions), axis=-1)
    for k, nudge in enumerate(1e-6 * np.eye(system.size + system.inputs)):
        dz, du = np.split(nudge, [system.size])
        change = system.step(states + dz, actions + du) - system.step(states - dz, actions - du)
        np.testing.assert_allclose(jacobian[..., k], change / 2e-6, atol=1e-6)


@pytest.mark.parametrize("env_id", NONLINEAR)
def test_nonlinear_plants_meet_the_bounds_of_theorem_3_4(env_id):
    env, rng = gym.make(env_id).unwrapped, np.random.default_rng(0)
    system, own = env.system, np.arange(env.system.inputs)
    states = env.task.spread * rng.normal(size=(4000, system.size)) * rng.lognormal(0, 2, (4000, 1))
    free_rows, gains = system.coefficients(states)
    blocks = free_rows.reshape(len(states), system.inputs, system.inputs, -1)
    first = blocks[:, own, own, 0]
    assert (first / np.median(first, axis=0) > 0.1).all()
    assert gains.min() >= 0.03
    assert np.abs(free_rows).max() < 10
    # A nonzero equilibrium would make I - Σ_k a_k(z) singular; its determinant keeps one sign.
    determinants = np.linalg.det(np.eye(system.inputs) - blocks.sum(axis=-1))
    assert (determinants / np.median(determinants) > 0.01).all()


@pytest.mark.parametrize("env_id", [*NONLINEAR, "CCF-Linear-n3d2-v0"])
def test_a_linear_model_fits_only_linear_plants(env_id):
    env, rng = gym.make(env_id).unwrapped, np.random.default_rng(1)
    starts = rng.uniform(-1, 1, (200, env.system.size)) @ env.task.start.T
    actions = iter(rng.uniform(-1, 1, (50, 200, env.system.inputs)))
    share = unexplained_share(
        env.system, *roll_out(env.system, starts, lambda _: next(actions), 50)
    )
    if env_id in NONLINEAR:
        assert share >= (0.04 if "-n1" in env_id else 0.1)
    else:
        assert share < 1e-20
