"""Collect straight to disk, so that an interrupted run can go on where it stopped."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

import gymnasium as gym
import numpy as np

from ccf_agents.data.collection import has_own_rewards
from ccf_agents.data.excitation import Excitation
from ccf_agents.data.recorder import Recorder
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.data.step_length import step_seconds
from ccf_agents.data.stepping import Sample, step_env
from ccf_agents.staging import is_staged
from ccf_agents.storage import atomic_write, check_free_space

COMMIT_SECONDS = 1.0
_VERSION = 1
_SPOOLS = ("observations.bin", "records.bin")
_PROGRESS = "progress.json"


def journal_folder(path: Path) -> Path:
    """Return where the unfinished run that will become `path` is kept."""
    return path.with_name(f"{path.name}.partial")


def collect_to_file(
    env: gym.Env[Any, Any],
    excitation: Excitation,
    path: Path,
    *,
    plan: Mapping[str, Any],
    identity: Mapping[str, Any],
    restart: bool = False,
    progress: Callable[[int], None] = lambda done: None,
) -> Rollouts:
    """Write what `collect` would return to `path`, resuming an unfinished run of the same kind.

    `plan` comes from `check_plan`. `identity` names, in JSON, all else that defines the run.
    An unfinished run of another kind is refused, or with `restart` discarded. `progress` is
    told the number of transitions so far, first of all those that were resumed.
    """
    keep_rewards = has_own_rewards(env.observation_space)
    first = next(step_env(env, excitation, **plan))
    inputs = len(excitation.bounds[0])
    settings = {**identity, **plan, "bounds": np.array(excitation.bounds).tolist()}
    states = 0 if first.state is None else len(first.state)
    settings["layout"] = [first.observation.shape, states, _VERSION]
    del settings["steps"]  # A run may resume with more or fewer.
    # The journal and the finished file exist together for a moment.
    written = sum(file.stat().st_size for file in journal_folder(path).glob("*.bin"))
    check_free_space(path, 2 * plan["steps"] * first.observation.nbytes - written)
    with ExitStack() as files:
        journal = _Journal(journal_folder(path), settings, files)
        recorder = journal.open(first, inputs, restart)
        done, episodes = _trim(recorder, plan["steps"])
        progress(done)
        rest = {**plan, "steps": plan["steps"] - done, "first_episode": episodes}
        journal.record(recorder, step_env(env, excitation, **rest), lambda n: progress(done + n))
        recorder.rollouts(excitation, step_seconds(env), keep_rewards).save(path)
    journal.remove()
    return Rollouts.load(path)


def _trim(recorder: Recorder, steps: int) -> tuple[int, int]:
    """Keep at most `steps` transitions; return how many are kept, and in how many episodes."""
    moves = np.flatnonzero(~recorder.records.array()["start"])[:steps]
    rows = int(moves[-1]) + 1 if len(moves) else 0
    recorder.observations.truncate(rows)
    recorder.records.truncate(rows)
    return len(moves), rows - len(moves)


class _Journal:
    """A folder of two spools, and a note of how many of their rows are safely on the disk."""

    def __init__(self, folder: Path, settings: Mapping[str, Any], files: ExitStack) -> None:
        self._folder, self._files = folder, files
        self._settings = json.loads(json.dumps(settings))

    def open(self, first: Sample, inputs: int, restart: bool) -> Recorder:
        if self._folder.is_dir() and any(not _is_ours(item) for item in self._folder.iterdir()):
            raise FileExistsError(f"{self._folder} is in the way; choose another output name")
        self._folder.mkdir(parents=True, exist_ok=True)
        frames, records = (self._open_locked(self._folder / name) for name in _SPOOLS)
        try:
            return Recorder(first, inputs, (frames, records), self._saved_rows())
        except ValueError as error:
            if not restart:
                raise ValueError(
                    f"cannot resume from {self._folder}: {error}; pass --overwrite to start anew"
                ) from error
        self._note(rows=0)
        return Recorder(first, inputs, (frames, records))

    def record(
        self, recorder: Recorder, samples: Iterator[Sample], progress: Callable[[int], None]
    ) -> None:
        """Add every sample, and commit about once a second and on the way out.

        Commits fall between episodes, so that a resumed run equals an unbroken one. Only an
        episode that lasts for seconds is committed unfinished.
        """
        safe = recorder.records.rows
        self._commit(recorder, safe)
        committed = started = time.monotonic()
        steps = 0
        try:
            for sample in samples:
                now = time.monotonic()
                if sample.action is None:
                    safe, started = recorder.records.rows, now
                recorder.add(sample)
                if sample.action is not None and now - started >= 2 * COMMIT_SECONDS:
                    safe = recorder.records.rows
                if now - committed >= COMMIT_SECONDS:
                    self._commit(recorder, safe)
                    committed = now
                steps += sample.action is not None
                progress(steps)
        except BaseException:
            with suppress(OSError):  # On a full disk, the last commit stands.
                self._commit(recorder, safe)
            raise
        self._commit(recorder, recorder.records.rows)

    def remove(self) -> None:
        (self._folder / _PROGRESS).unlink()
        for name in _SPOOLS:
            (self._folder / name).unlink()
        with suppress(OSError):
            self._folder.rmdir()

    def _commit(self, recorder: Recorder, rows: int) -> None:
        recorder.observations.sync()
        recorder.records.sync()
        self._note(rows)

    def _note(self, rows: int) -> None:
        with atomic_write(self._folder / _PROGRESS) as temporary:
            temporary.write_text(json.dumps({"rows": rows, "settings": self._settings}))

    def _saved_rows(self) -> int:
        try:
            saved = json.loads((self._folder / _PROGRESS).read_text())
            rows, settings = int(saved["rows"]), dict(saved["settings"])
        except FileNotFoundError:
            return 0
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"its {_PROGRESS} is damaged") from error
        for name, value in self._settings.items():
            if rows and settings.get(name) != value:
                raise ValueError(f"that run had {name} {settings.get(name)}, not {value}")
        return rows

    def _open_locked(self, path: Path) -> BinaryIO:
        path.touch()
        file = self._files.enter_context(path.open("rb+"))
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise OSError(f"another run is collecting into {self._folder}") from error
        return file


def _is_ours(item: Path) -> bool:
    return item.name in (*_SPOOLS, _PROGRESS) or is_staged(item)
