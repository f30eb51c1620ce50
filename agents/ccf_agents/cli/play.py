"""`ccf play`"""

from pathlib import Path
from typing import Literal

from ccf_agents.cli.outputs import check_output
from ccf_agents.limits import MAX_SEED, MAX_TRANSITIONS, check_count
from ccf_agents.terminal import say


def run(
    env_id: str,
    /,
    model: Path | None = None,
    agent: Literal["mpc", "keyboard", "idle", "random"] | None = None,
    episodes: int = 5,
    steps: int = 10_000,
    seed: int = 0,
    options: tuple[str, ...] = (),
    goal: Path | None = None,
    horizon: int | None = None,
    window: bool = False,
    out: Path | None = None,
    fps: float | None = None,
    overwrite: bool = False,
    skeleton: bool = False,
) -> None:
    """Run episodes under a model's controller, the keyboard or a trivial agent; print returns.

    For example:

    ccf play CCF-MassSpring-v0

    ccf play CCF-MassSpring-v0 --model spring.model --out spring.gif

    Args:
        env_id: An id from `ccf envs`, or any other that `ccf collect` takes.
        model: A file from `ccf fit`.
        agent: Who acts. Default: mpc if there is a model, else you, at the keyboard.
        episodes: How many to run.
        steps: Cuts episodes at this length, if they have not ended.
        seed: Of the first episode; the others follow it.
        options: The environment's key=value arguments, as given to `ccf collect`: view=position.
        goal: A picture of where the controller should hold the system, in place of the reward.
        horizon: Steps that the controller plans ahead.
        window: Watch in a window. The keyboard always has one.
        out: Film the episodes into a .gif or an .mp4.
        fps: Steps a second, in the window and the film. Default: the environment's own.
        overwrite: Replace OUT.
        skeleton: Show the frames that the model sees, enlarged, with the parts and joints that it
            finds drawn on them. Any agent may act.
    """
    from ccf_agents.cli.environment import make_env
    from ccf_agents.cli.players import make_player
    from ccf_agents.cli.watching import Audience, frame_rate, play_episode, skeleton_painter
    from ccf_agents.films import check_film
    from ccf_gym.window import WINDOW_SIZE

    check_count("episodes", episodes, MAX_TRANSITIONS)
    check_count("steps", steps, MAX_TRANSITIONS)
    check_count("seed", seed, MAX_SEED, minimum=0)
    if out is not None:
        check_film(out)
        check_output(out, overwrite, model, goal)
    agent = agent or ("mpc" if model else "keyboard")
    window = window or agent == "keyboard"
    if skeleton and (model is None or not (window or out)):
        raise ValueError("--skeleton needs --model, and --out or --window to draw it in")
    if window and "CCF-" in env_id:
        options = (f"render_size={WINDOW_SIZE}", *options)
    with make_env(env_id, options, "rgb_array") as env:
        painter = skeleton_painter(env, model) if skeleton and model else None
        steering = None if skeleton and agent != "mpc" else model
        with Audience(env_id, frame_rate(env, fps), window, out, painter) as audience:
            player = make_player(env, agent, seed, model=steering, goal=goal, horizon=horizon)
            returns: list[float] = []
            while len(returns) < episodes and not audience.left:
                total, length = play_episode(env, player, seed + len(returns), steps, audience)
                returns.append(total)
                say(f"Episode {len(returns)}: return {total:.4g} in {length} steps")
            say(f"Mean return: {sum(returns) / len(returns):.4g}")
