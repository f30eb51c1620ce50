"""Multi-step prediction, beside predictors that know no dynamics."""

from dataclasses import dataclass, replace

import numpy as np

from ccf_agents.core.arrays import Array, Index, Mask
from ccf_agents.data.wording import counted
from ccf_agents.model.world_model import parts_of
from ccf_agents.report.tracks import Tracks, advance

HORIZON = 10  # Or half a window, if that is longer.
SETTLING = 3  # Frames that the filter is given to average noise, where windows have room.


@dataclass(frozen=True, eq=False)
class Prediction:
    """Errors are mean squares 1, 2, ... steps ahead, as shares of the outputs' variance."""

    errors: Array
    trivial: dict[str, Array]
    without_input: Array
    """(inputs, horizon): `errors`, were the model told nothing of one input's changes."""
    seen: Array
    """(time, outputs) of the window whose free run is the median one."""
    free_run: Array
    """Its last values, predicted from its first frames and its inputs."""

    @property
    def horizon(self) -> int:
        return len(self.errors)

    @property
    def ahead(self) -> str:
        return f"{counted(self.horizon, 'step')} ahead"

    @property
    def error(self) -> float:
        """At the horizon."""
        return float(self.errors[-1])

    @property
    def trivial_error(self) -> float:
        """Of the best trivial predictor, at the horizon."""
        return min(float(errors[-1]) for errors in self.trivial.values())


def predict(tracks: Tracks) -> Prediction:
    space, outputs = tracks.model.sensor.space, tracks.outputs
    room = outputs.shape[1] - 1 - tracks.known
    horizon = min(room, max(HORIZON, room // 2))
    first = tracks.known + min(SETTLING, room - horizon)
    starts = np.arange(first, outputs.shape[1] - horizon)
    ahead = np.arange(1, horizon + 1)
    targets, now = outputs[:, starts[:, None] + ahead], outputs[:, starts, None]
    centre, spread = _moments(tracks)

    def score(predicted: Array) -> Array:
        squares = np.square(space.difference(predicted, targets) / spread).mean((1, 3))
        return _trimmed_mean(squares)

    trivial = {"the mean": score(centre), "the last value": score(now)}
    if first:
        slope = space.difference(now, outputs[:, starts - 1, None])
        trivial["a straight line"] = score(now + slope * ahead[:, None])
    errors, *without = (score(_run(each, starts, horizon)) for each in (tracks, *_deaf(tracks)))
    return Prediction(errors, trivial, np.array(without), *_example(tracks, first))


def _deaf(tracks: Tracks) -> list[Tracks]:
    """The tracks with each input in turn held at its mean, also where it waits out a delay."""
    layout, mean = parts_of(tracks.model).plant.dynamics.layout, tracks.inputs.mean((0, 1))

    def without(held: Mask) -> Tracks:
        latents = tracks.filtered.latents.copy()
        waiting = latents[..., layout.memory :][..., : layout.delay * layout.inputs]
        np.copyto(waiting, np.tile(mean, layout.delay), where=np.tile(held, layout.delay))
        filtered = tracks.filtered._replace(latents=latents)
        return replace(tracks, inputs=np.where(held, mean, tracks.inputs), filtered=filtered)

    return [without(held) for held in np.eye(layout.inputs, dtype=bool)]


def _moments(tracks: Tracks) -> tuple[Array, Array]:
    """The outputs' mean, and their root mean square distance from it."""
    space, outputs = tracks.model.sensor.space, tracks.outputs.reshape(-1, tracks.outputs.shape[-1])
    centre = space.mean(outputs)
    squares = np.square(space.difference(outputs, centre)).mean(0)
    return centre, np.sqrt(np.where(squares > 0, squares, 1.0))


def _run(tracks: Tracks, starts: Index, steps: int) -> Array:
    """(windows, starts, steps, outputs): running free from the filtered latents at `starts`."""
    latents, predicted = tracks.filtered.latents[:, starts], []
    for step in range(steps):
        latents = advance(tracks.model, latents, tracks.inputs[:, starts + step])
        predicted.append(tracks.model.sensor.observe(latents, tracks.inputs[:, starts + step + 1]))
    return np.stack(predicted, axis=2)


def _example(tracks: Tracks, first: int) -> tuple[Array, Array]:
    space = tracks.model.sensor.space
    seen = space.unwrap(tracks.outputs, axis=1)
    free = _run(tracks, np.array([first]), seen.shape[1] - 1 - first)[:, 0]
    errors = space.difference(free, seen[:, first + 1 :])
    median = np.argsort(np.square(errors / _moments(tracks)[1]).sum((1, 2)))[len(seen) // 2]
    return seen[median], seen[median, first + 1 :] + errors[median]


def _trimmed_mean(squares: Array) -> Array:
    """Over the first axis, with the worst tenth counted as the next worst is.

    One window that strays where the model was never trained should not decide a verdict.
    """
    return np.asarray(np.minimum(squares, np.quantile(squares, 0.9, 0, method="higher")).mean(0))
