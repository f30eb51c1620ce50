"""Files of named arrays: versioned, free of pickles, and either whole or absent.

They are safetensors files whose metadata holds one entry, "ccf": the JSON object
{"kind": ..., "version": ..., "meta": ...}.
"""

import errno
import json
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from ccf_agents.limits import MAX_FILE_BYTES
from ccf_agents.staging import is_staged, staging_folder

PathLike = str | os.PathLike[str]

_MAX_HEADER_BYTES = 2**24
_DTYPES = {
    "BOOL": "?",
    **{f"U{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"I{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": f"<f{size}" for size in (2, 4, 8)},
}


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path to write to, which replaces `path` if the block succeeds.

    It has the same suffix as `path`, for writers that choose a format by it. Missing folders
    are made, and a symbolic link is written through.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise IsADirectoryError(f"{path} is a folder or a device; name a file to write")
    try:
        # A folder, because some writers make temporary files of their own beside the one named.
        with staging_folder(target) as folder:
            temporary = folder / target.name
            temporary.touch()
            mode = (target if target.exists() else temporary).stat().st_mode
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.chmod(mode)
            temporary.replace(target)
    except OSError as error:
        ours = error.filename is None or is_staged(Path(str(error.filename)))
        if error.errno is None or not ours:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    _sync_folder(target.parent)


def write_arrays(
    path: PathLike,
    kind: str,
    version: int,
    arrays: Mapping[str, NDArray[Any]],
    meta: Mapping[str, Any],
) -> None:
    """Write `arrays` and the JSON-compatible `meta` to `path`, replacing any file there."""
    label = json.dumps({"kind": kind, "version": version, "meta": dict(meta)}, default=_plain)
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic_write(path) as temporary:
        check_free_space(path, sum(array.nbytes for array in contiguous.values()))
        try:
            save_file(contiguous, temporary, metadata={"ccf": label})
        except SafetensorError as error:
            raise OSError(f"could not write {path}: {error}") from error


def read_arrays(
    path: PathLike, kind: str, newest_version: int, *, mapped: Collection[str] = ()
) -> tuple[int, dict[str, NDArray[Any]], dict[str, Any]]:
    """Return the version, arrays and meta of a file that `write_arrays` wrote.

    Arrays named in `mapped` stay on disk, as read-only memory maps; the rest are copies.
    """
    start, entries = _read_header(path, kind)
    version, meta = _read_label(path, entries.pop("__metadata__", None), kind, newest_version)
    try:
        _check_size(path, start + max((e["data_offsets"][1] for e in entries.values()), default=0))
        with safe_open(path, framework="numpy"):  # Checks that shapes and offsets tile the file.
            whole = np.memmap(path, dtype=np.uint8, mode="r")[start:]
        views = {name: _view(whole, entry) for name, entry in entries.items()}
    except (SafetensorError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is damaged: its table of arrays is invalid ({error})") from error
    arrays = {name: view if name in mapped else np.array(view) for name, view in views.items()}
    return version, arrays, meta


def _plain(value: Any) -> Any:
    """A numpy number as the Python one that JSON can hold."""
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{value!r:.60} cannot be saved")


def check_free_space(path: PathLike, size: int) -> None:
    """Refuse at once to write `size` bytes at `path` if its disk cannot hold them."""
    folder = next(parent for parent in Path(path).resolve().parents if parent.exists())
    free = shutil.disk_usage(folder).free
    if size > free:
        message = f"No space left on device ({size / 1e6:,.1f} MB needed, {free / 1e6:,.1f} free)"
        raise OSError(errno.ENOSPC, message, os.fspath(path))


def _read_header(path: PathLike, kind: str) -> tuple[int, dict[str, Any]]:
    """Return where the arrays' bytes begin, and the safetensors table."""
    with open(path, "rb") as file:
        opening = file.read(9)
        length = int.from_bytes(opening[:8], "little")
        if len(opening) < 9:
            raise ValueError(f"{path} is cut off or not a ccf {kind} file: {len(opening)} bytes")
        if opening[8:] != b"{" or not 2 <= length <= _MAX_HEADER_BYTES:
            raise ValueError(f"{path} is not a ccf {kind} file")
        text = b"{" + file.read(length - 1)
    if len(text) < length:
        raise ValueError(f"{path} is cut off: it ends inside its header")
    try:
        return 8 + length, json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: its header is not JSON") from error


def _read_label(
    path: PathLike, metadata: Any, kind: str, newest: int
) -> tuple[int, dict[str, Any]]:
    try:
        label = json.loads(metadata["ccf"])
        found, version, meta = label["kind"], label["version"], label["meta"]
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{path} is a safetensors file, but not a ccf {kind} file") from error
    if found != kind:
        raise ValueError(f"{path} is a ccf {found} file, not a {kind} file")
    if type(version) is not int or version < 1 or not isinstance(meta, dict):
        raise ValueError(f"{path} is damaged: its format version or its metadata is invalid")
    if version > newest:
        raise ValueError(
            f"{path} has {kind} format version {version}, and this ccf-gym reads up to {newest}; "
            "upgrade ccf-gym"
        )
    return version, meta


def _check_size(path: PathLike, declared: int) -> None:
    actual = os.path.getsize(path)
    if declared > MAX_FILE_BYTES:
        raise ValueError(f"{path} declares {declared:,} bytes; the limit is {MAX_FILE_BYTES:,}")
    if actual < declared:
        raise ValueError(f"{path} is cut off: it has {actual:,} of its {declared:,} bytes")


def _view(data: NDArray[np.uint8], entry: Mapping[str, Any]) -> NDArray[Any]:
    begin, end = entry["data_offsets"]
    return data[begin:end].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut, where the file system offers that."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError:  # Windows and some network drives cannot; the file itself is already synced.
        pass
