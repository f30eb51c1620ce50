"""Rollouts as NumPy's npz files: write ours, and load the arrays of anyone's."""

import zipfile
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.data.rollouts import Rollouts
from ccf_agents.limits import check_memory
from ccf_agents.storage import PathLike, atomic_write

OWN = ("rewards", "states", "lengths", "dt", "input_names", "output_names", "discrete")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, TokenError)


def write_npz(rollouts: Rollouts, path: PathLike) -> None:
    """Write the arrays of `rollouts` under their own names, atomically."""
    fields = {name: getattr(rollouts, name) for name in ("observations", "actions", *OWN)}
    fields["discrete"] = rollouts.discrete or None
    fields["terminated"] = rollouts.terminated
    fields["action_low"], fields["action_high"] = rollouts.action_bounds
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **{name: value for name, value in fields.items() if value is not None})


def load_npz(path: Path, asked: Sequence[str], useful: Collection[str]) -> dict[str, NDArray[Any]]:
    """Load the arrays `asked` for, and the `useful` in any case; others are kept as names only."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_memory("its arrays", size, "split it into several files")
            arrays = {}
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                wanted = name in asked or name.lower() in useful
                key = name if name in asked else name.lower() if wanted else name
                arrays[key] = _load_array(archive, member) if wanted else np.empty(0)
            return arrays
    except _DAMAGE as error:
        raise ValueError(f"it is cut off, or not an npz file ({error})") from error


def _load_array(archive: zipfile.ZipFile, member: str) -> NDArray[Any]:
    try:
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, MemoryError, OverflowError, OSError) as error:
        if "allow_pickle" in str(error):
            raise ValueError(
                f"{member} holds pickled objects, which are not loaded; save episodes of "
                "different lengths end to end, with an array of their `lengths`"
            ) from error
        raise ValueError(f"{member} is damaged: {error}") from error
