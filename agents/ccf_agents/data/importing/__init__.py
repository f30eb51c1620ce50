"""Import recordings: videos or frames with logs, logs alone, npz files and Minari datasets."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ccf_agents.data.arrays import as_bounds
from ccf_agents.data.importing.frames import read_frames
from ccf_agents.data.importing.log import read_log
from ccf_agents.data.importing.recording import assemble
from ccf_agents.data.importing.reducing import reduce
from ccf_agents.data.importing.settings import ImportSettings
from ccf_agents.data.importing.sources import Source, find_sources
from ccf_agents.data.importing.timing import order_rows
from ccf_agents.data.minari_format import read_minari
from ccf_agents.data.npz_format import read_npz
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.storage import PathLike

__all__ = ["ImportSettings", "Imported", "import_recordings"]


class Imported(NamedTuple):
    """Rollouts, and for each recording its name and notes on what was assumed and dropped."""

    rollouts: Rollouts
    notes: list[tuple[str, list[str]]]


def import_recordings(
    *sources: PathLike, scratch: PathLike | None = None, **settings: Any
) -> Imported:
    """Read recordings of one system, as `ccf import` does.

    Args:
        sources: Videos or folders of frames, each with its CSV log; logs alone; npz files;
            Minari datasets, as a folder or "minari:ID"; rollouts files.
        scratch: The folder for temporary files of frames. Default: the system's.
        settings: The fields of `ImportSettings`, such as inputs=["force"].
    """
    options = ImportSettings(**settings)
    found = find_sources(sources)
    folder = Path(scratch or tempfile.gettempdir())
    parts, notes = [], []
    for source, offset in zip(found, _offsets(options.offset, found), strict=True):
        remarks: list[str] = []
        parts.append(_read(source, replace(options, offset=(offset,)), folder, remarks))
        notes.append((" + ".join(str(p) for p in (source.frames, source.path) if p), remarks))
    rollouts = _join(parts, folder)
    if options.action_bounds is not None:
        bounds = as_bounds(options.action_bounds, rollouts.actions.shape[1])
        rollouts = replace(rollouts, action_bounds=bounds)
    return Imported(rollouts, notes)


def _read(source: Source, settings: ImportSettings, scratch: Path, notes: list[str]) -> Rollouts:
    if source.kind == "rollouts":
        return reduce(Rollouts.load(source.path), settings, scratch, notes)
    with _naming(source.path):
        if source.kind == "npz":
            ready = read_npz(source.path, settings.inputs, settings.outputs, notes)
            return reduce(ready, settings, scratch, notes)
        if source.kind == "minari":
            return reduce(read_minari(source.path, scratch, notes), settings, scratch, notes)
        log = read_log(source.path, settings, source.frames is not None, notes)
        if log.times is not None:
            log = order_rows(log, source.frames is not None, notes)
        if source.frames is None:
            return assemble(log, None, settings, scratch, notes)
    with tempfile.TemporaryFile(dir=scratch) as file:
        with _naming(source.frames):
            frames = read_frames(source.frames, settings, file, notes)
        with _naming(source.path):
            return assemble(log, frames, settings, scratch, notes)


def _offsets(offsets: Sequence[float], sources: list[Source]) -> list[float]:
    videos = sum(source.frames is not None for source in sources)
    if any(offsets) and (not videos or len(offsets) not in (1, videos)):
        raise ValueError(f"offset needs one value a video, and there are {videos}: not {offsets}")
    return [offsets[index % len(offsets)] for index in range(len(sources))]


def _join(parts: list[Rollouts], scratch: Path) -> Rollouts:
    if len(parts) == 1:
        return parts[0]
    try:
        return Rollouts.concatenate(parts, scratch=scratch)
    except ValueError as error:
        advice = "; --dt resamples logs to one step" if "different dt" in str(error) else ""
        raise ValueError(f"{error}{advice}") from error


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from error
