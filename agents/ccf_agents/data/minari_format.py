"""Rollouts as Minari datasets."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from ccf_agents.data.arrays import as_observations, as_vectors
from ccf_agents.data.collection import has_own_rewards
from ccf_agents.data.rollouts import Rollouts
from ccf_agents.data.spool import spill
from ccf_agents.extras import import_extra
from ccf_agents.staging import staging_folder
from ccf_agents.storage import PathLike, check_free_space

_PREFIX = "minari:"


def dataset_folder(name: PathLike) -> Path:
    """Return the folder of "minari:ID" among Minari's local datasets; any other name is a path."""
    text = os.fspath(name)
    if not text.startswith(_PREFIX):
        return Path(name)
    if not re.fullmatch(r"([\w-]+/)*[\w-]+-v\d+", dataset_id := text.removeprefix(_PREFIX)):
        raise ValueError(f"a Minari id looks like rig/swing-v0, not {dataset_id!r}")
    return _root() / dataset_id


def is_dataset(folder: Path) -> bool:
    """Whether `folder` is a Minari dataset."""
    return (folder / "data" / "metadata.json").is_file()


def read_minari(folder: Path, scratch: Path | None, notes: list[str]) -> Rollouts:
    """Read a dataset an episode at a time. Goals, and the rewards beside them, are dropped."""
    metadata = json.loads((folder / "data" / "metadata.json").read_text(encoding="utf-8"))
    # Without these, Minari would import and run whatever code the dataset names as its env.
    if not {"observation_space", "action_space"} <= set(metadata):
        raise ValueError("it does not state its spaces; save it again with a current Minari")
    try:
        dataset = import_extra("minari", "minari").MinariDataset(folder / "data")
        rollouts = _read_episodes(dataset, metadata.get("ccf", {}), scratch)
    except (AssertionError, LookupError, OSError) as error:
        raise ValueError(f"Minari cannot read it: {error}") from error
    if metadata.get("jpeg_encoding", True) and rollouts.observations.ndim == 4:
        notes.append("its pictures may have been stored as JPEG, which is lossy")
    return rollouts


def write_minari(rollouts: Rollouts, folder: Path) -> None:
    """Write a lossless dataset, which takes the place of any dataset at `folder` once whole."""
    minari = import_extra("minari", "minari")
    folder = folder.resolve()
    if folder.exists() and not is_dataset(folder):
        raise FileExistsError(f"{folder} exists and is not a Minari dataset; choose another name")
    check_free_space(folder, rollouts.observations.nbytes)
    with staging_folder(folder) as staging:
        (staging / "new").mkdir()
        storage = minari.dataset.minari_storage.MinariStorage.new(
            staging / "new" / "data", *_spaces(rollouts), jpeg_encoding=False
        )
        storage.update_metadata(_metadata(rollouts, folder, minari.__version__))
        storage.update_episodes(_buffers(rollouts, minari.data_collector.EpisodeBuffer))
        _swap(staging / "new", folder, staging / "old")


def _root() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH") or Path.home() / ".minari" / "datasets")


def _read_episodes(dataset: Any, own: Mapping[str, Any], scratch: Path | None) -> Rollouts:
    space = dataset.action_space
    if discrete := isinstance(space, gym.spaces.Discrete):
        space = gym.spaces.Box(space.start, space.start + space.n - 1, (1,), np.float64)
    if not isinstance(space, gym.spaces.Box):
        raise ValueError(f"its actions must be a Box or Discrete, not {space}")
    rewarded = has_own_rewards(dataset.observation_space) and own.get("rewards", True)
    if not dataset.total_steps:
        raise ValueError("it has no steps")
    actions, rewards, terminated, states = [], [], [], []

    def observations() -> Iterator[NDArray[Any]]:
        for episode in dataset.iterate_episodes():
            if steps := len(episode.actions):
                actions.append(np.reshape(episode.actions, (steps, -1)))
                rewards.append(episode.rewards)
                terminated.append(episode.terminations[-1])
                states.append(_states(episode.infos, steps + 1))
                seen = episode.observations
                yield from as_observations(seen["observation"] if isinstance(seen, dict) else seen)

    frames = spill(observations(), scratch)
    inputs = as_vectors("actions", np.concatenate(actions))
    low, high = space.low.ravel(), space.high.ravel()
    return Rollouts(
        observations=frames,
        actions=inputs,
        lengths=np.array([len(episode) for episode in actions]),
        terminated=np.array(terminated),
        action_bounds=(
            np.minimum(np.where(np.isfinite(low), low, np.inf), inputs.min(axis=0)),
            np.maximum(np.where(np.isfinite(high), high, -np.inf), inputs.max(axis=0)),
        ),
        rewards=np.concatenate(rewards) if rewarded else None,
        states=np.concatenate(states) if all(state.size for state in states) else None,
        dt=own.get("dt"),
        input_names=own.get("input_names"),
        output_names=own.get("output_names"),
        discrete=discrete,
    )


def _states(infos: Mapping[str, Any] | None, frames: int) -> NDArray[Any]:
    states = np.asarray((infos or {}).get("state", ()))
    usable = states.dtype.kind == "f" and states.shape[:1] == (frames,)
    return states.reshape(frames, -1) if usable else np.empty(0)


def _spaces(rollouts: Rollouts) -> tuple[gym.spaces.Box, gym.Space[Any]]:
    shape = rollouts.observations.shape[1:]
    pictures = gym.spaces.Box(0, 255, shape, np.uint8)
    signals = gym.spaces.Box(-np.inf, np.inf, shape, np.float64)
    actions: gym.Space[Any] = gym.spaces.Box(*rollouts.action_bounds, dtype=np.float64)
    if rollouts.discrete:
        first, last = (int(bound[0]) for bound in rollouts.action_bounds)
        actions = gym.spaces.Discrete(last - first + 1, start=first)
    return pictures if len(shape) == 3 else signals, actions


def _metadata(rollouts: Rollouts, folder: Path, version: str) -> dict[str, Any]:
    root = _root().resolve()
    name = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else folder.name
    own = {key: getattr(rollouts, key) for key in ("dt", "input_names", "output_names")}
    own["rewards"] = rollouts.rewards is not None
    return {"dataset_id": name, "minari_version": version, "ccf": own}


def _buffers(rollouts: Rollouts, buffer: Any) -> Iterator[Any]:
    for index, terminated in enumerate(rollouts.terminated):
        episode = rollouts.episode(index)
        steps = len(episode.actions)
        last = np.arange(steps) == steps - 1
        yield buffer(
            observations=np.asarray(episode.observations),
            actions=episode.actions[:, 0] if rollouts.discrete else episode.actions,
            rewards=np.zeros(steps) if episode.rewards is None else episode.rewards,
            terminations=last & terminated,
            truncations=last & ~terminated,
            infos={} if episode.states is None else {"state": episode.states},
        )


def _swap(new: Path, folder: Path, old: Path) -> None:
    try:
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
