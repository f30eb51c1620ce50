"""Drive an env with seeded excitation, and record what happens."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from ccf_agents.data.excitation import Excitation, Policy
from ccf_agents.data.recorder import Recorder
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.data.step_length import step_seconds
from ccf_agents.data.stepping import step_env, step_vector_env
from ccf_agents.limits import MAX_SEED, MAX_TRANSITIONS, check_count, check_memory

EPISODE_STEPS = 20  # Short episodes give many starts.
DITHER = 1.0  # Under feedback, less than about half the input range does not identify a plant.

AnyEnv = gym.Env[Any, Any] | VectorEnv[Any, Any, Any]


def collect(
    env: AnyEnv,
    steps: int = 2000,
    seed: int = 0,
    *,
    policy: Policy | None = None,
    dither: float = DITHER,
    episode_steps: int | None = EPISODE_STEPS,
    action_bounds: tuple[ArrayLike, ArrayLike] | None = None,
) -> Rollouts:
    """Record exactly `steps` transitions of an env or a vector env with Box or Discrete actions.

    Args:
        env: Observes pictures, vectors, or a dict with an "observation". Beside a goal, rewards
            are not kept: they depend on it.
        steps: The number of transitions.
        seed: Fixes the inputs and the episodes' starts.
        policy: Anything with Stable-Baselines3's `predict`. Without one, inputs are independent
            and uniform over the bounds.
        dither: The width of the uniform noise added to a policy's inputs, as a fraction of
            their range. The sum is clipped to the bounds. A Discrete action is replaced by a
            random one with the chance `dither / 2`.
        episode_steps: Cuts episodes at this length. None runs them to the env's own end.
        action_bounds: (low, high) within the env's own, which are the default.
    """
    space, observed = spaces_of(env)
    plan = check_plan(steps, seed, episode_steps)
    has_own_rewards(observed)
    return record(env, Excitation.for_space(space, action_bounds, policy, dither), plan)


def record(
    env: AnyEnv,
    excitation: Excitation,
    plan: dict[str, Any],
    first_episode: int = 0,
    progress: Callable[[int], None] = lambda frames: None,
) -> Rollouts:
    """With a later `first_episode`, it goes on from an earlier recording with the same seed."""
    keep_rewards = has_own_rewards(spaces_of(env)[1])
    if isinstance(env, VectorEnv):
        samples = step_vector_env(env, excitation, **plan | {"seed": plan["seed"] + first_episode})
    else:
        samples = step_env(env, excitation, **plan, first_episode=first_episode)
    first, steps = next(samples), plan["steps"]
    size = steps * first.observation.nbytes
    check_memory(f"{steps:,} steps", size, "`ccf collect` writes them to disk as it goes")
    recorder = Recorder(first, inputs=len(excitation.bounds[0]))
    recorder.add(first)
    for count, sample in enumerate(samples):
        recorder.add(sample)
        progress(min(count, steps))
    return recorder.rollouts(excitation, step_seconds(env), keep_rewards)


def check_plan(steps: int, seed: int, episode_steps: int | None) -> dict[str, Any]:
    """Return the counts that define a run, checked, by name."""
    if episode_steps is not None:
        episode_steps = check_count("episode_steps", episode_steps, MAX_TRANSITIONS)
    return {
        "steps": check_count("steps", steps, MAX_TRANSITIONS),
        "seed": check_count("seed", seed, MAX_SEED, minimum=0),
        "episode_steps": episode_steps,
    }


def has_own_rewards(observed: gym.Space[Any]) -> bool:
    """Whether rewards follow from what is stored, and not from a goal. Refuses other spaces."""
    keyed = isinstance(observed, gym.spaces.Dict) and "observation" in observed.spaces
    stored = observed["observation"] if keyed else observed  # type: ignore[index]
    if not isinstance(stored, gym.spaces.Box):
        raise TypeError(
            f'the env must observe a Box, or a Dict with a Box "observation", not {observed}; '
            "pixel_env observes any env through its pictures"
        )
    return not (keyed and {"goal", "desired_goal"} & set(observed.keys()))  # type: ignore[attr-defined]


def spaces_of(env: AnyEnv) -> tuple[gym.Space[Any], gym.Space[Any]]:
    if isinstance(env, VectorEnv):
        return env.single_action_space, env.single_observation_space
    if isinstance(env, gym.Env):
        return env.action_space, env.observation_space
    raise TypeError(f"env must come from gymnasium.make or gymnasium.make_vec, not be {env!r:.60}")
