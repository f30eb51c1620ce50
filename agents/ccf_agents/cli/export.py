"""`ccf export`"""

from pathlib import Path

from ccf_agents.cli.outputs import check_not_source, check_output
from ccf_agents.cli.summary import describe
from ccf_agents.data.minari_format import dataset_folder, is_dataset, write_minari
from ccf_agents.data.npz_format import write_npz
from ccf_agents.data.rollouts import Rollouts


def run(rollouts: Path, /, out: str, overwrite: bool = False) -> None:
    """Write rollouts, losslessly, as a Minari dataset or an npz file.

    Args:
        rollouts: A file from `ccf collect` or `ccf import`.
        out: NAME.npz; or minari:ID, such as minari:rig/swing-v0, which minari.load_dataset(ID)
            then finds; or a new folder for a Minari dataset.
        overwrite: Replace that npz file or Minari dataset.
    """
    target = dataset_folder(out)
    as_npz = target.suffix.lower() == ".npz"
    check_not_source(target, rollouts)
    if as_npz:
        check_output(target, overwrite)
    elif target.suffix[1:].isalpha():
        raise ValueError(f"cannot export {target.suffix}; name an .npz file, a folder or minari:ID")
    elif is_dataset(target) and not overwrite:
        raise FileExistsError(f"{target} exists; choose another name or pass --overwrite")
    data = Rollouts.load(rollouts)
    (write_npz if as_npz else write_minari)(data, target)
    print(f"Wrote {target}: {describe(data)}")
