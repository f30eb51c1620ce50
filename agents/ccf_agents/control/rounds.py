"""Learning while controlling, for plants that random inputs cannot explore."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from gymnasium.vector import VectorEnv

from ccf_agents.control.agent import MPCAgent
from ccf_agents.control.interface import ControlModel
from ccf_agents.data.collection import DITHER, EPISODE_STEPS, AnyEnv, collect
from ccf_agents.data.excitation import Excitation
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.limits import MAX_SEED, check_count

_MAX_ROUNDS = 1000
_LEAST_DITHER = 0.5

Model = TypeVar("Model", bound=ControlModel)


@dataclass(frozen=True, eq=False)
class Learned(Generic[Model]):
    model: Model
    agent: MPCAgent
    rollouts: Rollouts  # of all rounds

    @property
    def transitions(self) -> int:
        """Every env step that was taken: there are none but those in `rollouts`."""
        return self.rollouts.transitions


def learn_in_rounds(
    env: AnyEnv,
    learn: Callable[[Rollouts], Model],
    *,
    rounds: int = 3,
    steps: int = 1000,
    seed: int = 0,
    dither: float = DITHER,
    episode_steps: int | None = EPISODE_STEPS,
    make_agent: Callable[[Model], MPCAgent] = MPCAgent,
) -> Learned[Model]:
    """Collect with random inputs, then with the latest controller plus dither, refitting each time.

    Args:
        env: An env or a vector env.
        learn: Fits a model to all rollouts so far, such as `partial(fit, order=3)`.
        rounds: How many times to collect and fit; the first uses random inputs.
        steps: Transitions in each round.
        seed: Fixes the inputs and the episodes' starts.
        dither: The width of the noise added to the controller's inputs, over their range.
        episode_steps: Cuts episodes at this length. None runs them to the env's own end.
        make_agent: Builds the controller, for settings or a goal of one's own.
    """
    check_count("rounds", rounds, _MAX_ROUNDS)
    if not callable(learn):
        raise TypeError(f"learn must be a function like partial(fit, order=3), not {learn!r:.60}")
    space = env.single_action_space if isinstance(env, VectorEnv) else env.action_space
    if Excitation.for_space(space, None, None, dither).dither < _LEAST_DITHER:
        warnings.warn(
            f"dither={dither} is below {_LEAST_DITHER}: under feedback, so little cannot tell the "
            "plant from its controller, however low the training loss",
            stacklevel=2,
        )
    rng = np.random.default_rng(check_count("seed", seed, MAX_SEED, minimum=0))
    parts: list[Rollouts] = []
    agent = None
    for round_seed in rng.integers(MAX_SEED, size=rounds).tolist():
        parts.append(
            collect(
                env, steps, round_seed, policy=agent, dither=dither, episode_steps=episode_steps
            )
        )
        rollouts = Rollouts.concatenate(parts)
        model = learn(rollouts)
        agent = make_agent(model)
    assert agent is not None
    return Learned(model, agent, rollouts)
