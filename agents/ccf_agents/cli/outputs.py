"""Check where a command will write before it does any work."""

import os
from pathlib import Path


def check_output(path: Path, overwrite: bool, *sources: Path | str | None) -> None:
    """Refuse a source, any other file unless `overwrite`, and a place that cannot be written."""
    if path.exists() and any(s and Path(s).exists() and path.samefile(s) for s in sources):
        raise ValueError(f"{path} is one of the sources; choose another name")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name or pass --overwrite")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir():
        raise NotADirectoryError(f"cannot write {path}: {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot write {path}: no permission to write in {folder}")
