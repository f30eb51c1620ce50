"""Each task needs control, allows it, and is well posed for identification."""

import daqp
import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import minimize

from ccf_gym.registry import CANONICAL
from ccf_gym.systems import LinearSystem
from ccf_gym.systems.trials import roll_out

SEEDED = ["CCF-Linear-n3d2-v0", "CCF-Unstable-n3d2-v0"]
CASES = [(e.id, seed) for e in CANONICAL for seed in range(10 if e.id in SEEDED else 1)]
every_case = pytest.mark.parametrize(("env_id", "system_seed"), CASES)


def replay(system, starts, actions):
    remaining = iter(actions.swapaxes(0, 1))
    return roll_out(system, starts, lambda _: next(remaining), actions.shape[1])[0]


def best_linear_actions(system, task, starts):
    """The exact optimum of whole episodes, as one box-constrained QP each."""
    steps, count = task.steps, task.steps * system.inputs
    impulses = np.eye(count).reshape(count, steps, -1)
    responses = replay(system, np.zeros((count, system.size)), impulses)[:, :-1]
    weighted = (responses @ task.Q).reshape(count, -1)
    hessian = weighted @ responses.reshape(count, -1).T + np.kron(np.eye(steps), task.R)
    coasting = replay(system, starts, np.zeros((len(starts), steps, system.inputs)))[:, :-1]
    box = np.zeros((0, count)), np.ones(count), -np.ones(count), np.zeros(count, dtype=np.intc)
    plans = [daqp.solve(hessian, weighted @ states.ravel(), *box)[0] for states in coasting]
    return np.reshape(plans, (len(starts), steps, -1))


def good_nonlinear_actions(system, task, starts):
    """The first steps of drift cancellation, improved by L-BFGS-B. The optimum is no worse."""

    def cancel(states):
        return system.action_towards(states, 0 * states)

    guess = roll_out(system, starts, cancel, 10)[1]

    def cost_and_gradient(flat):
        actions = flat.reshape(guess.shape)
        states = replay(system, starts, actions)
        A, B = system.linearize(states[:, :-1], actions)
        costate, gradient = 2 * states[:, -1] @ task.Q, 2 * actions @ task.R
        for t in reversed(range(actions.shape[1])):
            gradient[:, t] += np.einsum("bi,bij->bj", costate, B[:, t])
            costate = 2 * states[:, t] @ task.Q + np.einsum("bi,bij->bj", costate, A[:, t])
        cost = task.cost(states[:, :-1], actions).sum() + task.state_cost(states[:, -1]).sum()
        return cost, gradient.ravel()

    bounds, options = [(-1, 1)] * guess.size, {"maxiter": 15}
    found = minimize(cost_and_gradient, guess.ravel(), jac=True, bounds=bounds, options=options)
    first = found.x.reshape(guess.shape)
    rest = roll_out(system, replay(system, starts, first)[:, -1], cancel, task.steps - 10)[1]
    return np.concatenate([first, rest], axis=1)


@every_case
def test_idling_costs_three_times_the_optimum_whose_bounds_are_active(env_id, system_seed):
    env = gym.make(env_id, system_seed=system_seed, obs_type="state").unwrapped
    system, task = env.system, env.task
    starts = np.array([env.reset(seed=seed)[1]["state"] for seed in range(50)])
    solve = best_linear_actions if isinstance(system, LinearSystem) else good_nonlinear_actions
    actions = solve(system, task, starts)
    states = replay(system, starts, actions)
    idle = task.state_cost(replay(system, starts, 0 * actions)[:, :-1]).sum()
    assert idle >= 3 * task.cost(states[:, :-1], actions).sum()
    assert (np.abs(actions) > 0.999).any(axis=(1, 2)).mean() >= 0.2
    assert task.state_cost(states).max() < task.limit
    assert np.median(task.state_cost(states[:, -2])) < 0.01


@every_case
def test_coordinates_are_not_nearly_collinear(env_id, system_seed):
    envs = gym.make_vec(env_id, 200, system_seed=system_seed, obs_type="state")
    states = [envs.reset(seed=0)[0]]
    for action in np.random.default_rng(0).uniform(
        -1, 1, (envs.task.steps, *envs.action_space.shape)
    ):
        states.append(envs.step(action)[0])
    spreads = np.linalg.svd(np.concatenate(states), compute_uv=False)
    assert spreads[-1] / spreads[0] >= 0.05


def test_losing_the_unstable_plant_costs_more_than_any_whole_episode():
    env = gym.make("CCF-Unstable-n3d2-v0", obs_type="state")
    env.action_space.seed(0)
    returns = {True: [], False: []}
    for seed in range(30):
        env.reset(seed=seed)
        total, terminated, truncated = 0.0, False, False
        while not (terminated or truncated):
            _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            total += reward
        returns[terminated].append(total)
    worst_survivor = -50 * (16 + 2 * 0.01)
    assert max(returns[True]) < worst_survivor <= min(returns[False])
