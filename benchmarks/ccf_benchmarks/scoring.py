"""How near a model is to the truth, and an agent to the oracle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import orth
from scipy.optimize import linear_sum_assignment

from ccf_agents.core.arrays import Array
from ccf_agents.core.dynamics import Dynamics, LinearDynamics
from ccf_agents.data.excitation import Policy
from ccf_agents.limits import check_count
from ccf_agents.model.linearization import linearize
from ccf_agents.model.world_model import WorldModel
from ccf_benchmarks.episodes import play_singly
from ccf_benchmarks.joint_scores import Hinges, estimates
from ccf_benchmarks.oracle import Oracle, ccf_env
from ccf_gym.systems import LinearSystem
from ccf_gym.systems.linkage import Linkage
from ccf_gym.task import BoundedTask

EPISODES = 50
# `collect` resets with seeds below 2**31, so it can never have seen these episodes.
EVALUATION_SEED = 2**32
_MAX_EPISODES = 100_000
_SCORED_STEPS = 20


def mcc(latents: Array, states: Array) -> float:
    """The mean |Pearson correlation| of latent k with true coordinate k; no permutation."""
    if np.shape(latents) != np.shape(states):
        raise ValueError(
            f"latents {np.shape(latents)} and states {np.shape(states)} must have one shape"
        )
    return float(np.abs((_standard(latents) * _standard(states)).sum(axis=0)).mean())


def smallest_canonical_correlation(latents: Array, states: Array) -> float:
    """The correlation of the worst direction under the best linear map; 0 if one is missing."""
    first, second = orth(_standard(latents), 1e-9), orth(_standard(states), 1e-9)
    if min(first.shape[1], second.shape[1]) < min(np.shape(latents)[1], np.shape(states)[1]):
        return 0.0
    return min(float(np.linalg.svd(first.T @ second, compute_uv=False).min()), 1.0)


def rescaled_coefficients(A_hat: Array, B_hat: Array, B: Array, orders: Sequence[int]) -> Array:
    """The learned free rows in the true units: ã_ij = â_ij (b_i / b̂_i) / (b_j / b̂_j)."""
    size, rows, chains = sum(orders), np.cumsum(orders) - 1, np.arange(len(orders))
    shapes = np.shape(A_hat), np.shape(B_hat), np.shape(B)
    if shapes != ((size, size), (size, len(orders)), (size, len(orders))):
        raise ValueError(f"Â, B̂ and B have shapes {shapes}, which do not fit the orders {orders}")
    ratios = B[rows, chains] / B_hat[rows, chains]
    return np.asarray(A_hat[rows] * ratios[:, None] / np.repeat(ratios, orders))


def coefficient_error(
    A_hat: Array, B_hat: Array, A: Array, B: Array, orders: Sequence[int]
) -> float:
    """The paper's equation 84 over the free rows: |ã - a| / |a|."""
    true = A[np.cumsum(orders) - 1]
    learned = rescaled_coefficients(A_hat, B_hat, B, orders)
    return float(np.linalg.norm(learned - true) / np.linalg.norm(true))


def pole_error(A_hat: Array, A: Array) -> float:
    """The largest distance between a true pole and the learned one paired with it."""
    distances = np.abs(np.subtract.outer(np.linalg.eigvals(A_hat), np.linalg.eigvals(A)))
    return float(distances[linear_sum_assignment(distances)].max())


def episode_costs(
    env: gym.Env[Any, Any], agent: Policy, episodes: int = EPISODES, *, seed: int = EVALUATION_SEED
) -> Array:
    """Minus the return of each episode. Pass another first `seed` for anything that is tuned."""
    return play_singly(env, agent, check_count("episodes", episodes, _MAX_EPISODES), seed).costs


def cost_ratio(
    env: gym.Env[Any, Any], agent: Policy, episodes: int = EPISODES, *, seed: int = EVALUATION_SEED
) -> float:
    """The agent's mean cost over the oracle's, on the same episodes.

    With rewards from 0 to 1, a step costs what its reward falls short of 1.
    """
    bounded = isinstance(ccf_env(env).task, BoundedTask)
    most = ((env.spec and env.spec.max_episode_steps) or ccf_env(env).task.steps) * bounded
    own, best = (episode_costs(env, each, episodes, seed=seed) for each in (agent, Oracle(env)))
    return float((most + own.mean()) / (most + best.mean()))


class ScoredModel(Protocol):
    @property
    def planning_dynamics(self) -> Dynamics: ...

    @property
    def angles(self) -> NDArray[np.bool_]: ...

    @property
    def A(self) -> Array:
        """Read only if the dynamics are linear, and so is `B`."""

    @property
    def B(self) -> Array: ...

    def encode(self, observations: NDArray[Any], /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class ModelScores:
    """None where a measure does not apply to the model or the plant."""

    smallest_canonical_correlation: float
    mcc: float | None = None
    mcc_model: float | None = None  # of the one-step prediction with the true next state
    mcc_input_rows: float | None = None  # the same on the input rows, without process noise
    coefficient_error: float | None = None
    pole_error: float | None = None
    angle_error: float | None = None  # of a mechanism's worst hinge: root mean square, in radians


def score_model(
    env: gym.Env[Any, Any],
    model: ScoredModel,
    episodes: int = EPISODES,
    *,
    seed: int = EVALUATION_SEED,
) -> ModelScores:
    """Score a model on fresh episodes of uniform random inputs."""
    system = ccf_env(env).system
    fresh = fresh_transitions(env, episodes, seed=seed)
    latents = np.asarray(model.encode(fresh.observations), dtype=np.float64)
    if isinstance(system, Linkage):
        return _score_joints(system, cast(WorldModel, model), latents, fresh.states)
    scores = {
        "smallest_canonical_correlation": smallest_canonical_correlation(latents, fresh.states)
    }
    canonical = ccf_env(env).view == "state" and latents.shape == fresh.states.shape
    if canonical:
        predicted = _one_step(model, latents, fresh)
        rows = system.input_rows
        scores["mcc"] = mcc(latents, fresh.states)
        scores["mcc_model"] = mcc(predicted, fresh.successors)
        scores["mcc_input_rows"] = mcc(predicted[:, rows], fresh.noiseless_successors[:, rows])
    if isinstance(system, LinearSystem) and isinstance(model.planning_dynamics, LinearDynamics):
        A, B = model.A, model.B
        if A.shape == system.A.shape:
            scores["pole_error"] = pole_error(A, system.A)
            if canonical:
                scores["coefficient_error"] = coefficient_error(
                    A, B, system.A, system.B, system.orders
                )
    return ModelScores(**scores)


def _score_joints(system: Linkage, model: WorldModel, outputs: Array, states: Array) -> ModelScores:
    """On the frames that the model can read. An angle's sign and zero are free."""
    seen, sensor = np.isfinite(outputs).all(axis=1), model.sensor
    if seen.sum() < 2:
        raise ValueError("the model can read no pose from this env's observations")
    outputs, positions = outputs[seen] / sensor.radians, states[seen, : system.positions]
    hinges = Hinges.matched(outputs, sensor.space.angles, positions, system.hinges)
    estimated = estimates(outputs, sensor.space.angles, positions, hinges)
    scores = ModelScores(
        smallest_canonical_correlation(estimated, positions), mcc(estimated, positions)
    )
    if len(hinges.true) < system.hinges.sum():
        return scores
    worst = float(np.sqrt(np.square(hinges.errors(outputs, positions)).mean(axis=0).max()))
    linear, rest = linearize(model), np.zeros(system.size)
    rest[hinges.true] = hinges.angles(sensor.observe(linear.latent, linear.action) / sensor.radians)
    # The learned model may leave out the poles of a target, which are all 1.
    A = system.linearize(rest, linear.action)[0]
    whole = len(linear.plant) >= 2 * system.joints
    poles = pole_error(linear.plant, A) if whole else None
    return replace(scores, pole_error=poles, angle_error=worst)


@dataclass(frozen=True, eq=False)
class Transitions:
    """One row per step, with the truth beside it."""

    observations: NDArray[Any]
    recent_actions: Array  # (steps, history, inputs): this step's first, zero before the start
    states: Array
    successors: Array
    noiseless_successors: Array


def fresh_transitions(
    env: gym.Env[Any, Any], episodes: int = EPISODES, *, seed: int = EVALUATION_SEED
) -> Transitions:
    """Short episodes of uniform random inputs, from starts that no collection has seen."""
    plant, rng = ccf_env(env), np.random.default_rng(seed)
    delay, rows = plant.options.delay, []
    for episode in range(check_count("episodes", episodes, _MAX_EPISODES)):
        obs, info = env.reset(seed=seed + episode)
        recent = np.zeros((max(_SCORED_STEPS, delay + 1), plant.system.inputs), dtype=np.float32)
        for _ in range(_SCORED_STEPS):
            recent = np.roll(recent, 1, axis=0)
            recent[0] = rng.uniform(-1, 1, plant.system.inputs)
            seen, state = obs["observation"] if isinstance(obs, dict) else obs, info["state"]
            obs, _, terminated, truncated, info = env.step(recent[0])
            felt = recent[delay] + np.asarray(plant.options.disturbance)
            noiseless = plant.system.step(state, felt)
            rows.append((seen, recent.astype(np.float64), state, info["state"], noiseless))
            if terminated or truncated:
                break
    return Transitions(*map(np.array, zip(*rows, strict=True)))


def _one_step(model: ScoredModel, latents: Array, fresh: Transitions) -> Array:
    """The planning latent is the canonical one, then the delayed inputs, newest first."""
    queued = len(model.angles) - latents.shape[1]
    queue = fresh.recent_actions[:, 1:].reshape(len(latents), -1)[:, :queued]
    following = model.planning_dynamics.step(
        np.hstack([latents, queue]), fresh.recent_actions[:, 0]
    )
    return following[:, : latents.shape[1]]


def _standard(values: ArrayLike) -> Array:
    """Columns of zero mean and unit length; constant ones become zero."""
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != 2 or len(array) < 2 or not np.isfinite(array).all():
        raise ValueError(f"expected finite values of shape (samples ≥ 2, size), not {array.shape}")
    centred = (array - array.mean(axis=0)) * (np.ptp(array, axis=0) > 0)
    lengths = np.linalg.norm(centred, axis=0)
    return np.asarray(centred / np.where(lengths > 0, lengths, 1.0))
