import gymnasium as gym
import numpy as np
import pytest
from scipy.signal import cont2discrete

from ccf_gym import from_functions, from_matrices

A, B = np.array([[0.0, 1.0], [-4.0, -0.1]]), np.array([[0.0], [2.0]])


def swing(z):
    return [2 * z[1] - z[0] - 0.2 * np.sin(z[1])]


def strength(z):
    return 0.1 + 0.05 * np.cos(z[0])


@pytest.mark.parametrize("continuous", [True, False])
def test_the_users_state_follows_their_matrices_and_cost(continuous):
    Ad, Bd, *_ = cont2discrete((A, B, np.eye(2), np.zeros((2, 1))), 0.2)
    pair = (A, B) if continuous else (Ad, Bd)
    env = from_matrices(*pair, dt=0.2, continuous=continuous, Q=[3, 1], R=0.5, start=[1, 0.01])
    starts = np.array([env.reset(seed=seed)[1]["physical_state"] for seed in range(100)])
    np.testing.assert_allclose(np.abs(starts).max(axis=0), [1, 0.01], rtol=0.05)
    x = starts[-1]
    _, reward, _, _, info = env.step([0.4])
    np.testing.assert_allclose(info["physical_state"], Ad @ x + Bd @ [0.4])
    assert reward == pytest.approx(-(3 * x[0] ** 2 + x[1] ** 2 + 0.5 * 0.4**2))
    assert env.unwrapped.system.A[0].tolist() == [0, 1]


def test_a_users_plant_takes_the_options_and_vectorises():
    env = from_matrices(A, B, dt=0.2, continuous=True, task="setpoint", max_episode_steps=7)
    envs = gym.make_vec(gym.envs.registration.EnvSpec.from_json(env.spec.to_json()), 2)
    assert envs.max_episode_steps == 7
    assert np.array_equal(envs.reset(seed=0)[0]["goal"][1], env.reset(seed=1)[0]["goal"])


def test_functions_step_and_linearize():
    env = from_functions(swing, strength, orders=(2,))
    z = env.reset(seed=0)[1]["state"]
    np.testing.assert_allclose(env.step([0.5])[4]["state"], [z[1], swing(z)[0] + 0.5 * strength(z)])
    by_state, by_input = env.unwrapped.system.linearize(np.stack([z, z]), np.full((2, 1), 0.5))
    slope = [-1 - 0.5 * 0.05 * np.sin(z[0]), 2 - 0.2 * np.cos(z[1])]
    np.testing.assert_allclose(by_state[1], [[0, 1], slope], atol=1e-8)
    np.testing.assert_allclose(by_input[1], [[0], [strength(z)]])


def test_a_function_that_turns_nan_ends_the_episode():
    env = from_functions(lambda z: np.nan if z[0] > 1 else z[0], lambda z: 1, (1,), start=0.1)
    env.reset(options={"state": [2.0]})
    _, reward, terminated, _, info = env.step([0.0])
    assert terminated
    assert np.isfinite([reward, *info["state"]]).all()


@pytest.mark.filterwarnings("error")
def test_only_coupled_chains_of_unequal_length_are_warned_of():
    uncoupled, inputs = np.array([[0, 1, 0], [-0.5, 1, 0], [0, 0, 0.9]]), np.eye(3)[:, 1:]
    from_matrices(uncoupled, inputs)
    with pytest.warns(UserWarning, match=r"unequal lengths \(2, 1\).*outside"):
        env = from_matrices(uncoupled + 0.2 * np.eye(3, k=-2), inputs)
    env.reset(seed=0)
    env.step([1, 1])
    with pytest.warns(UserWarning, match="outside"):
        from_functions(lambda z: [z[1] * z[2], 0], lambda z: [1, 1], (2, 1), start=1)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: from_matrices(np.diag([0.5, 0.9]), [1, 0]), ValueError, "not controllable"),
        (lambda: from_matrices(A, B, continuous=True), ValueError, "needs dt"),
        (lambda: from_matrices(A, B, Q=[1, -1]), ValueError, "Q must be positive semidefinite"),
        (lambda: from_matrices(A, B, start=[1, 0]), ValueError, "start must hold half-widths"),
        (lambda: from_functions(swing, strength, 2), TypeError, "one chain length per input"),
        (lambda: from_functions(swing, 1.0, (2,)), TypeError, "gain must be a function"),
        (lambda: from_functions(swing, lambda z: 0, (2,)), ValueError, "gain must not be zero"),
        (lambda: from_functions(lambda z: z, strength, (2,)), ValueError, "one value per chain"),
        (lambda: from_functions(lambda z: 3 * z**3, lambda z: 1, (1,)), ValueError, "Pass start="),
    ],
)
def test_bad_plants_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()
