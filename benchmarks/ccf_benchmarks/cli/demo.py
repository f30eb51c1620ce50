"""`ccf-bench demo`"""

from pathlib import Path

from ccf_agents.cli.outputs import check_output
from ccf_agents.limits import MAX_SEED, MAX_TRANSITIONS, check_count
from ccf_agents.terminal import say, show


def run(
    out: Path = Path("runs/demo"),
    steps: int = 2000,
    ppo_steps: int = 30_000,
    system_seed: int = 0,
    seed: int = 0,
    overwrite: bool = False,
) -> None:
    """Learn CCF-Linear-n3d2-v0 from its pictures and control it, beside PPO and the oracle.

    Args:
        out: The folder for report.html. An earlier demo's page there is replaced.
        steps: Transitions for the world model.
        ppo_steps: Transitions for PPO, which also stops after 90 seconds. 0 leaves it out.
        system_seed: Picks the plant and its scene.
        seed: Fixes the data and the training.
        overwrite: Replace a report.html that is not a demo's.
    """
    check_count("steps", steps, MAX_TRANSITIONS)
    check_count("ppo_steps", ppo_steps, MAX_TRANSITIONS, minimum=0)
    check_count("seed", seed, MAX_SEED, minimum=0)
    from ccf_benchmarks.demo import document, results
    from ccf_benchmarks.demo.contest import hold_contest

    page = out / "report.html"
    earlier = page.is_file() and f"<title>{document.TITLE}<".encode() in page.read_bytes()
    check_output(page, overwrite or earlier)
    contest = hold_contest(system_seed, seed, steps, ppo_steps)
    say()
    show(results.agents(contest))
    say(results.COST_RATIO, "dim")
    say()
    say(results.identification(contest))
    show(results.coefficients(contest))
    document.compose(contest).save(page)
    say()
    say(f"Wrote {page}")
