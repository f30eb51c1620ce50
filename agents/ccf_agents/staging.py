"""Hidden folders in which files are written before they take their place.

A writer holds a lock on its folder. The system lifts that when the writer dies, which tells the
next one to write beside it that the folder is left over.
"""

import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_NAME = re.compile(r"\..*\.[0-9a-f]{8}\.tmp(\.[^.]*)?", re.DOTALL)
_ABANDONED_SECONDS = 86400  # Where there are no locks.


@contextmanager
def staging_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder beside `target`, having cleared any that killed writers left there."""
    target.parent.mkdir(parents=True, exist_ok=True)
    _clear_leftovers(target)
    with ExitStack() as held:
        while True:  # Another writer may clear the folder in the instant before it is locked.
            name = f".{target.stem[:40]}.{secrets.token_hex(4)}.tmp.ccf"
            (folder := target.with_name(name)).mkdir()
            held.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(FileNotFoundError, BlockingIOError):
                _lock(folder, held)
                if folder.exists():
                    break
        yield folder


def is_staged(path: Path) -> bool:
    """Whether `path` is a staging folder, or a file in one."""
    return any(map(_NAME.fullmatch, path.parts[-2:]))


def _clear_leftovers(target: Path) -> None:
    parent = target.parent
    with suppress(PermissionError):  # A folder may be open for writing alone.
        for path in map(parent.joinpath, filter(_NAME.fullmatch, os.listdir(parent))):
            if path.suffix == ".tmp" and not path.name.startswith(f".{target.name[:40]}."):
                continue  # Other programs name theirs so.
            with suppress(OSError), ExitStack() as held:
                if _lock(path, held) or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _lock(path: Path, held: ExitStack) -> bool:
    """Return False where the system offers no lock; raise if another writer has it."""
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    held.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError:  # Some network drives.
        return False
    return True
