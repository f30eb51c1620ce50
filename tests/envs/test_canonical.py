import control
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccf_gym.systems.canonical import canonical_matrices, input_rows, to_canonical
from ccf_gym.systems.linear import sample_exactly

seeds = st.integers(0, 2**32 - 1)
some_examples = settings(max_examples=60, deadline=None, derandomize=True)


def well_conditioned(size, rng):
    return np.linalg.qr(rng.normal(size=(size, size)))[0] * rng.uniform(0.5, 2, size)


def test_matrices_have_the_papers_layout():
    A, B = canonical_matrices([[1, 2, 3], [4, 5, 6]], [7, 8], (2, 1))
    assert A.tolist() == [[0, 1, 0], [1, 2, 3], [4, 5, 6]]
    assert B.tolist() == [[0, 0], [7, 0], [0, 8]]


@some_examples
@given(seeds, st.integers(1, 8), st.integers(1, 3))
def test_a_random_pair_becomes_a_similar_canonical_one(seed, size, inputs):
    rng, inputs = np.random.default_rng(seed), min(inputs, size)
    A, B = rng.normal(size=(size, size)) / np.sqrt(size), rng.normal(size=(size, inputs))
    form = to_canonical(A, B)
    scale = np.abs(form.T).max()
    np.testing.assert_allclose(form.A @ form.T, form.T @ A, atol=1e-8 * scale)
    np.testing.assert_allclose(form.B, form.T @ B, atol=1e-8 * scale)
    assert np.linalg.matrix_rank(form.T) == size
    assert form.orders == tuple(len(range(i, size, inputs)) for i in range(inputs))
    shifts = np.setdiff1d(np.arange(size), input_rows(form.orders))
    assert np.array_equal(form.A[shifts], np.eye(size, k=1)[shifts])
    assert not form.B[shifts].any()


@some_examples
@given(seeds, st.integers(1, 4), st.integers(1, 3))
def test_a_disguised_canonical_pair_is_recovered(seed, order, inputs):
    rng, size = np.random.default_rng(seed), order * inputs
    A, B = canonical_matrices(rng.uniform(-1, 1, (inputs, size)), [1] * inputs, [order] * inputs)
    disguise = well_conditioned(size, rng)
    form = to_canonical(np.linalg.solve(disguise, A @ disguise), np.linalg.solve(disguise, B))
    np.testing.assert_allclose(form.A, A, atol=1e-8)
    np.testing.assert_allclose(form.T, disguise, atol=1e-8)


@some_examples
@given(seeds, st.lists(st.integers(1, 4), min_size=1, max_size=3))
def test_uncoupled_chains_keep_their_lengths(seed, orders):
    rng, chains = np.random.default_rng(seed), np.arange(len(orders))
    free_rows = rng.uniform(-1, 1, sum(orders)) * (np.repeat(chains, orders) == chains[:, None])
    A, B = canonical_matrices(free_rows, np.ones(len(orders)), orders)
    disguise = well_conditioned(len(A), rng)
    form = to_canonical(np.linalg.solve(disguise, A @ disguise), np.linalg.solve(disguise, B))
    assert form.orders == tuple(orders)
    np.testing.assert_allclose(form.A, A, atol=1e-8)


@some_examples
@given(seeds, st.integers(1, 6))
def test_one_input_agrees_with_python_control(seed, size):
    rng = np.random.default_rng(seed)
    A, B = well_conditioned(size, rng), rng.normal(size=(size, 1))
    theirs, T = control.reachable_form(control.ss(A, B, np.eye(size)[:1], 0, dt=1))
    ours = to_canonical(A, B)  # the same form, with the states in reverse order
    np.testing.assert_allclose(ours.A, theirs.A[::-1, ::-1], atol=1e-7)
    np.testing.assert_allclose(ours.T, T[::-1], atol=1e-7 * np.abs(T).max())


def test_several_inputs_respond_as_in_python_control():
    rng = np.random.default_rng(0)
    A, B, inputs = rng.normal(size=(5, 5)) / 3, rng.normal(size=(5, 2)), rng.normal(size=(2, 20))
    form = to_canonical(A, B)
    original = control.ss(A, B, np.eye(5), 0, dt=1)
    converted = control.ss(form.A, form.B, np.linalg.inv(form.T), 0, dt=1)
    outputs = [control.forced_response(plant, U=inputs).outputs for plant in (original, converted)]
    np.testing.assert_allclose(*outputs, atol=1e-9)


def test_a_finely_sampled_plant_is_still_controllable():
    A, B = sample_exactly(np.eye(4, k=1), np.eye(4)[:, 3:], dt=1e-3)
    np.testing.assert_allclose(to_canonical(A, B).A[-1], [-1, 4, -6, 4], atol=1e-5)


@some_examples
@given(seeds, st.integers(1, 4), st.integers(1, 3))
def test_a_hidden_unreachable_part_is_reported(seed, reached, hidden):
    rng, size = np.random.default_rng(seed), reached + hidden
    A, B = rng.normal(size=(size, size)), rng.normal(size=(size, 1))
    A[reached:, :reached], B[reached:] = 0, 0
    disguise = well_conditioned(size, rng)
    with pytest.raises(ValueError, match=f"not controllable.* {reached} of the {size} "):
        to_canonical(np.linalg.solve(disguise, A @ disguise), np.linalg.solve(disguise, B))


@pytest.mark.parametrize(
    ("A", "B", "message"),
    [
        (np.ones((2, 3)), np.ones(2), "A must be a square"),
        (np.eye(2), np.ones(3), r"B must have shape \(2, inputs\)"),
        ([[np.nan]], [1], "A must be finite"),
        (np.eye(2, k=1), [[0, 0], [1, 2]], "column 1"),
        (np.eye(2), [1, 1], "not controllable"),
    ],
)
def test_bad_pairs_are_refused(A, B, message):
    with pytest.raises(ValueError, match=message):
        to_canonical(A, B)
