"""The `ccf` command."""

from collections.abc import Sequence

from ccf_agents.cli.dispatch import Command, dispatch

__all__ = ["Command", "dispatch", "main"]

_COMMANDS = {
    "learn": Command("learn", "From an env or recordings to a model and a verdict, in one go."),
    "envs": Command("envs", "List the environments."),
    "collect": Command("collect", "Record an environment under random inputs."),
    "excite": Command("excite", "Write an input signal with which to identify a rig."),
    "import": Command("importing", "Turn videos, logs, npz or Minari data into rollouts."),
    "export": Command("export", "Write rollouts as Minari or npz data, or a controller as C."),
    "fit": Command("fit", "Learn a world model from rollouts."),
    "play": Command("play", "Control an environment with a model."),
    "run": Command("run", "Control a rig, from a camera to a serial port."),
    "report": Command("report", "Judge a model on rollouts, without ground truth."),
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `ccf` with the given arguments, or the process's."""
    dispatch("ccf", __name__, _COMMANDS, arguments)
