"""Check where a command will write before it does any work."""

import os
from pathlib import Path


def check_output(path: Path, overwrite: bool, *sources: Path | str | None) -> None:
    """Refuse a source, any other file unless `overwrite`, and a place that cannot be written."""
    if path.resolve().is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write")
    check_not_source(path, *sources)
    if path.resolve().exists() and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name or pass --overwrite")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir():
        raise NotADirectoryError(f"cannot write {path}: {folder} is not a folder")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise PermissionError(f"cannot write {path}: no permission to write in {folder}")


def check_not_source(path: Path, *sources: Path | str | None) -> None:
    """Refuse to replace a file that the command reads, or a folder that holds one.

    Files are compared by identity, so links, `..` and letter case do not hide one.
    """
    target = path.resolve()  # As it is written: "missing/../a" does not exist, and yet means "a".
    if not target.exists():
        return
    for source in map(Path, filter(None, sources)):
        places = [source, *source.resolve().parents] if target.is_dir() else [source]
        if source.exists() and any(map(target.samefile, places)):
            relation = "holds" if target.is_dir() else "is"
            raise ValueError(f"{path} {relation} one of the sources; choose another name")
