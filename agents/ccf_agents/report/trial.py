"""What `learn` saw of its controller on the plant itself."""

from ccf_agents.data.rollouts import Rollouts
from ccf_agents.report.findings import Fault, Finding

FEWEST_FALLS = 4
LONGER = 3.0  # A controller must make episodes last this many times as long as the first ones did.


def failed_trial(rollouts: Rollouts, episodes: range) -> list[Finding]:
    """On a task of survival, whether these `episodes` ended about as soon as the random ones.

    The first half of the steps are taken to be random.
    """
    lengths, ended = rollouts.lengths, rollouts.terminated
    random = lengths.cumsum() <= rollouts.transitions // 2
    if (falls := int(ended[episodes].sum())) < FEWEST_FALLS or not ended[random].any():
        return []
    own, chance = lengths[episodes].sum() / falls, lengths[random].sum() / ended[random].sum()
    if own >= LONGER * chance:
        return []
    return [
        Finding(
            Fault.FAILED_TRIAL,
            f"In the last round of exploring, an episode ended every {own:.0f} steps under the "
            f"controller, and every {chance:.0f} under random inputs.",
            "Give more steps, or observations that show smaller motions. Check that the inputs "
            "are strong enough to hold the plant.",
        )
    ]
