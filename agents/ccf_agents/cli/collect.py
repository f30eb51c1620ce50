"""`ccf collect`"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ccf_agents.cli.environment import make_env, parse_options
from ccf_agents.cli.outputs import check_output
from ccf_agents.cli.summary import describe
from ccf_agents.data.collection import DITHER, EPISODE_STEPS, check_plan
from ccf_agents.data.excitation import Excitation, Policy
from ccf_agents.data.journal import collect_to_file, journal_folder


def run(
    env_id: str,
    /,
    out: Path,
    steps: int = 2000,
    seed: int = 0,
    options: tuple[str, ...] = (),
    episode_steps: int | None = EPISODE_STEPS,
    action_bounds: tuple[float, float] | None = None,
    policy: Path | None = None,
    dither: float = DITHER,
    overwrite: bool = False,
) -> None:
    """Record an environment under random inputs. After Ctrl-C or a kill, run it again to resume.

    Args:
        env_id: An id from `ccf envs`; or any Gymnasium id, or a task such as
            dm_control/cartpole-swingup, which is then observed through its own pictures.
        out: The rollouts file to write.
        steps: The number of transitions.
        seed: Fixes the inputs and the episodes' starts.
        options: key=value arguments of the environment, such as system_seed=3 view=position.
            Other people's environments also take action_repeat and size, and dm_control camera.
        episode_steps: Cuts episodes at this length. None runs them to their own end.
        action_bounds: The lowest and highest input. Default: the environment's own.
        policy: A model from `ccf fit`, whose controller then chooses the inputs.
        dither: The width of the noise added to the policy's inputs, as a fraction of their range.
            A discrete action is replaced by a random one with half this chance.
        overwrite: Replace OUT, and discard an unfinished run that had other settings.
    """
    check_output(out, overwrite, policy)
    plan = check_plan(steps, seed, episode_steps)
    identity = {"env": env_id, "options": repr(dict(sorted(parse_options(options).items())))}
    identity["policy"] = f"{_digest(policy)} with dither {dither}" if policy else "none"
    with make_env(env_id, options) as env, _progress_bar(steps) as progress:
        agent = _load_agent(policy, env) if policy else None
        excitation = Excitation.for_space(env.action_space, action_bounds, agent, dither)
        try:
            rollouts = collect_to_file(
                env,
                excitation,
                out,
                plan=plan,
                identity=identity,
                restart=overwrite,
                progress=progress,
            )
        except KeyboardInterrupt:
            advice = f"run the same command to resume from {journal_folder(out)}"
            raise KeyboardInterrupt(advice) from None
    print(f"Wrote {out}: {describe(rollouts)}")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


def _load_agent(path: Path, env: gym.Env[Any, Any]) -> Policy:
    from ccf_agents import MPCAgent, WorldModel
    from ccf_agents.export import check_env

    check_env(env, model := WorldModel.load(path))
    return MPCAgent(model)


@contextmanager
def _progress_bar(steps: int) -> Iterator[Callable[[int], None]]:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:

        def show(done: int) -> None:
            if not bar.task_ids:
                bar.add_task("Collecting", total=steps)
                if done:
                    print(f"Resuming after {done:,} of {steps:,} transitions")
            bar.update(bar.task_ids[0], completed=done)

        yield show
