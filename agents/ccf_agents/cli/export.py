"""`ccf export`"""

from pathlib import Path
from typing import Annotated

import tyro

from ccf_agents.cli.outputs import check_not_source, check_output
from ccf_agents.cli.rig_agent import Controller
from ccf_agents.cli.summary import describe
from ccf_agents.data.minari_format import dataset_folder, is_dataset, write_minari
from ccf_agents.data.npz_format import write_npz
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.terminal import say, show

_CONTROLLER = Controller()


def run(
    rollouts: Path,
    /,
    out: str,
    overwrite: bool = False,
    controller: Annotated[Controller, tyro.conf.arg(name="")] = _CONTROLLER,
    prefix: str = "ccf",
) -> None:
    """Write rollouts, losslessly, as a Minari dataset or an npz file; or a controller as C.

    For example:

    ccf export rig.rollouts --out rig.npz

    ccf export rig.model --out controller.c

    Args:
        rollouts: A file from `ccf collect` or `ccf import`; for C, a linear model.
        out: NAME.npz; or minari:ID, such as minari:rig/swing-v0, which minari.load_dataset(ID)
            then finds; or a new folder for a Minari dataset; or NAME.c.
        overwrite: Replace that file or Minari dataset.
        prefix: Of the names in the C file.
    """
    target = dataset_folder(out)
    if target.suffix.lower() == ".c":
        check_output(target, overwrite, rollouts, controller.goal_file)
        return _export_controller(rollouts, target, controller, prefix)
    if controller != _CONTROLLER:
        raise ValueError("the controller's options are for exporting a model to NAME.c")
    as_npz = target.suffix.lower() == ".npz"
    check_not_source(target, rollouts)
    if as_npz:
        check_output(target, overwrite)
    elif target.suffix[1:].isalpha():
        raise ValueError(
            f"cannot export {target.suffix}; name an .npz file, a folder or minari:ID, or for a "
            "model a .c file"
        )
    elif is_dataset(target) and not overwrite:
        raise FileExistsError(f"{target} exists; choose another name or pass --overwrite")
    data = Rollouts.load(rollouts)
    (write_npz if as_npz else write_minari)(data, target)
    print(f"Wrote {target}: {describe(data)}")


def _export_controller(source: Path, target: Path, controller: Controller, prefix: str) -> None:
    from ccf_agents.firmware.source import export_c
    from ccf_agents.model.world_model import WorldModel
    from ccf_agents.report.tables import loop_margins

    model = WorldModel.load(source)
    agent = controller.agent(model)
    exported = export_c(agent, target, prefix)
    show(loop_margins(model, agent.margins()))
    readings = "the signals" if exported.takes_signals else "model.encode of each frame"
    aim = "the learned cost"
    if len(exported.matrices.goal):
        aim = f"{'the goal' if controller.goal else 'rest'}, until {prefix}_set_goal gives another"
    say(f"Wrote {target}. {prefix}_step takes {readings}, and aims for {aim}.")
