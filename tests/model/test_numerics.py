"""The learner's parts, each against an answer computed another way."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import least_squares
from scipy.stats import multivariate_normal

from ccf_agents import FitSettings
from ccf_agents.core.canonical import realize
from ccf_agents.core.kalman import VAGUE
from ccf_agents.core.least_squares import minimise
from ccf_agents.model.calibrate import innovations
from ccf_agents.model.candidate import Candidate
from ccf_agents.model.dynamics.canonical import CanonicalDynamics
from ccf_agents.model.dynamics.drift import DriftNetwork
from ccf_agents.model.dynamics.layouts import AngleLags, Chains, Lags
from ccf_agents.model.encoders.front_end import FrontEnd, Vector
from ccf_agents.model.encoders.readout import LearnedEncoder
from ccf_agents.model.experience import Experience, Stretches
from ccf_agents.model.initialize.closed_form import SHIFT_WEIGHT, closed_form
from ccf_agents.model.initialize.orders import before_jump
from ccf_agents.model.plant import Plant, SensorModel
from ccf_agents.model.train.soap import Soap
from ccf_agents.model.units import in_units
from ccf_gym.systems.canonical import canonical_matrices, to_canonical
from plants import linear, observed, simulate

LAYOUTS = [
    Chains(orders=(2, 2), outputs=4, delay=1),
    Chains(orders=(1, 2), outputs=3, coupled=False),
    Lags(orders=(2,), outputs=1, lags=3, delay=2),
    AngleLags(orders=(2,), outputs=1, lags=2),
]


def randomised(parameters, names, rng):
    arrays = parameters.arrays()
    return parameters.with_arrays({k: 0.3 * rng.normal(size=arrays[k].shape) for k in names})


def random_dynamics(layout, rng):
    v = rng.normal(size=(50, layout.size + layout.inputs))
    network = DriftNetwork.silent(layout, "shallow", v, rng)
    dynamics = replace(CanonicalDynamics.blank(layout), network=network)
    return randomised(dynamics, ["linear", "constant", "gain", "network.layers.1"], rng)


def planned(dynamics):
    width = dynamics.layout.size + dynamics.layout.inputs
    return in_units(dynamics, np.zeros(width), np.ones(width))


def tensors(parameters):
    return parameters.with_arrays({k: torch.tensor(v) for k, v in parameters.arrays().items()})


@pytest.mark.parametrize("layout", LAYOUTS)
def test_planning_matches_training_and_its_gradients(layout):
    rng = np.random.default_rng(0)
    dynamics, v = random_dynamics(layout, rng), rng.normal(size=layout.size + layout.inputs)

    def in_torch(point):
        return tensors(dynamics).step(point[None, : layout.size], point[None, layout.size :])[0]

    parts = v[: layout.size], v[layout.size :]
    stepped = planned(dynamics).step(*parts)
    np.testing.assert_allclose(stepped, in_torch(torch.tensor(v)), atol=1e-12)
    exact = torch.autograd.functional.jacobian(in_torch, torch.tensor(v))
    np.testing.assert_allclose(np.hstack(planned(dynamics).linearize(*parts)), exact, atol=1e-4)
    F = dynamics.transition(parts[0][None], parts[1][None])[0]
    np.testing.assert_allclose(F, exact[:, : layout.size], atol=1e-4)


def test_uncoupled_chains_ignore_each_other_and_whole_turns_do_not_matter():
    rng = np.random.default_rng(1)
    apart, turning = (planned(random_dynamics(each, rng)) for each in LAYOUTS[1::2])
    A = apart.linearize(rng.normal(size=3), np.zeros(2))[0]
    assert not A[0, 1:].any()
    assert not A[1:, 0].any()
    latent, u, turn = rng.normal(size=3), np.ones(1), 2 * np.pi * np.array([1, 1, 0])
    np.testing.assert_allclose(turning.step(latent + turn, u), turning.step(latent, u) + turn)


@pytest.mark.parametrize("activation", ["leaky_relu", "silu"])
def test_the_encoder_is_the_same_in_numpy_and_torch(activation):
    rng = np.random.default_rng(0)
    encoder = LearnedEncoder(None, rng.normal(size=(60, 2)), np.ones((1, 2)))
    encoder = encoder.with_head(activation, np.ones(60), 0.5, rng)
    encoder = randomised(encoder, ["head.layers.2", "head.layers.3"], rng)
    features = rng.normal(size=(5, 60))
    in_torch = tensors(encoder).read(torch.tensor(features))
    np.testing.assert_allclose(encoder.read(features), in_torch, atol=1e-10)


def test_the_closed_form_is_the_least_squares_solution():
    rng = np.random.default_rng(0)
    states, actions = simulate(linear(*canonical_matrices([[-0.5, 1]], [1], (2,))), 2, 1, 30, 5)
    seen = np.concatenate([np.tanh(states), rng.normal(size=(30, 6, 1))], -1)
    data = Experience.split(observed(seen, actions), 0.2, 0)
    encoder = LearnedEncoder.blank(FrontEnd.of(Vector(), data.observations, 3))
    dynamics = CanonicalDynamics.blank(Chains(orders=(2,), outputs=2))
    problem = closed_form(Candidate(data, encoder, data.observations, dynamics), FitSettings())
    maps = problem.maps(problem.gram(), 0.0)
    before, after = (np.c_[data.observations[at], np.ones(len(at))] for at in problem.training.T)
    w, inputs = np.sqrt(SHIFT_WEIGHT), data.inputs[problem.training[:, 0], 0]
    design = np.block([[w * after, -w * before, 0 * after], [0 * after, after, -before]])
    least = np.square(
        design @ np.linalg.lstsq(design, np.r_[0 * inputs, inputs])[0] - np.r_[0 * inputs, inputs]
    )
    assert problem.squares(problem.training, maps).sum() == pytest.approx(least.sum(), rel=1e-6)


class OwnGains(CanonicalDynamics):
    shared_gains = False


@pytest.mark.parametrize("kind", [CanonicalDynamics, OwnGains])
def test_innovations_rank_models_as_the_joint_gaussian_density_does(kind):
    rng, steps, one = np.random.default_rng(0), 6, np.ones((1, 1))
    outputs, inputs = rng.normal(size=(1, steps, 1)).repeat(2, 0), np.zeros((2, steps, 1))

    def both(a, process, noise):
        dynamics = replace(kind.blank(Chains(orders=(1,), outputs=1)), linear=a * one)
        sensor = SensorModel(*(value * one for value in (1, 0, 0, noise, 0, process, 0, 1)))
        squares = np.square(innovations(Plant(dynamics, sensor), outputs, inputs)[1]).sum()
        spread = np.tril(a ** np.subtract.outer(np.arange(steps), np.arange(steps)).astype(float))
        shape = spread * np.r_[VAGUE, [process**2] * (steps - 1)] @ spread.T
        shape += noise**2 * np.eye(steps)
        y = outputs[0].ravel()
        return -(steps - 1) / 2 * np.log(squares), max(
            multivariate_normal.logpdf(y, cov=s * shape)
            - multivariate_normal.logpdf(y[0], cov=s * shape[0, 0])
            for s in np.geomspace(0.01, 100, 300)
        )

    change = np.subtract(both(0.9, 1.0, 0.2), both(-0.4, 0.3, 1.0))
    assert abs(change[1]) > 0.1
    assert change[0] == pytest.approx(change[1], abs=2e-3)


def test_minimise_agrees_with_scipy_and_keeps_fixed_entries():
    t = np.linspace(0, 3, 40)
    y = 2 * np.exp(-0.7 * t) + 0.1 * np.sin(9 * t) + 0.5

    def residuals(x):
        return x[..., :1] * np.exp(x[..., 1:2] * t) + x[..., 2:] - y

    start, free = {"x": np.array([1.0, -2.0, 0.5])}, {"x": np.array([1.0, 1.0, 0.0])}
    ours = minimise(lambda p: residuals(p["x"]), start, free, 50, 1e-12)["x"]
    theirs = least_squares(lambda x: residuals(np.r_[x, 0.5]), [1, -2]).x
    np.testing.assert_allclose(ours, [*theirs, 0.5], atol=1e-4)


def test_an_impulse_response_is_realised_in_luenberger_form():
    rng = np.random.default_rng(0)
    A, B, C = 0.4 * rng.normal(size=(4, 4)), rng.normal(size=(4, 2)), rng.normal(size=(2, 4))
    response = np.array([C @ np.linalg.matrix_power(A, k) @ B for k in range(12)])
    form, ours = to_canonical(A, B), realize(response, (2, 2))
    np.testing.assert_allclose(ours[0], form.A, atol=1e-6)
    np.testing.assert_allclose(ours[1] @ form.T, C, atol=1e-6)


def test_soap_solves_an_ill_conditioned_problem_that_adam_does_not():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    x = torch.tensor(rng.normal(size=(200, 8)) * np.geomspace(1, 1e-2, 8) @ turn).float()
    true, errors = torch.tensor(rng.normal(size=(8, 3))).float(), {}
    for rotate in (True, False):
        weight = torch.zeros(8, 3, requires_grad=True)
        optimiser = Soap({"w": weight}, rotate)
        for count in range(1, 401):
            gradients = torch.autograd.grad((x @ (weight - true)).square().mean(), [weight])
            optimiser.step(gradients, 0.2 * (1 - count / 401), count)
        errors[rotate] = float((weight.detach() - true).norm())
    assert errors[True] < 0.05 < errors[False]


def test_windows_stay_inside_their_stretches():
    stretches = Stretches(np.array([0, 6, 8]), np.array([5, 1, 2]))
    assert stretches.windows(2, 2).tolist() == [[0, 1, 2], [2, 3, 4], [3, 4, 5], [8, 9, 10]]


@pytest.mark.parametrize("episodes", [1, 3, 40])
def test_every_transition_either_trains_or_is_held_out(episodes):
    states, actions = simulate(lambda z, u: u, 1, 1, episodes, 120 // episodes)
    data = Experience.split(observed(states, actions), 0.15, 0)
    training, held_out = (part.windows(1)[:, 0] for part in (data.training, data.held_out))
    assert sorted([*training, *held_out]) == data.episodes.windows(1)[:, 0].tolist()
    assert len(held_out) == 18


def test_orders_never_need_more_numbers_than_an_observation_has():
    errors = np.array([[1e-4, 1e-4, 1e-4, 0.1, 0.1, 0.1], [0.1, 0.02, 0.02, 0.2, 0.2, 9.0]])
    assert before_jump(errors, room=8) == (3, 5)
    assert before_jump(errors, room=6) == (3, 3)
