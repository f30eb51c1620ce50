"""One line about rollouts, for the commands that write them."""

from ccf_agents.data.rollouts import Rollouts
from ccf_agents.data.wording import counted


def describe(rollouts: Rollouts) -> str:
    """Return, say, "2,000 transitions in 100 episodes; 64x64 pictures, 2 inputs, 0.1 s a step"."""
    shape = rollouts.observations.shape[1:]
    seen = f"{shape[1]}x{shape[0]} pictures" if len(shape) == 3 else counted(shape[0], "signal")
    step = f"{rollouts.dt:.6g} s a step" if rollouts.dt else "step length unknown"
    acted = counted(rollouts.actions.shape[1], "input")
    if rollouts.discrete:
        low, high = rollouts.action_bounds
        acted = counted(int(high[0] - low[0]) + 1, "discrete action")
    return (
        f"{counted(rollouts.transitions, 'transition')} in {counted(len(rollouts), 'episode')}; "
        f"{seen}, {acted}, {step}"
    )
