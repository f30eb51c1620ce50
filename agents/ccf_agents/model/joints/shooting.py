"""Multiple shooting: a mechanism's free runs over short windows, each from a start of its own.

The loss is Σ log(1 + error / tolerance) over the windows, so one with a collision in it counts
for little. Gauss-Newton steps move the starts too, which are eliminated window by window.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.model.dynamics.lagrangian import Equations
from ccf_agents.model.dynamics.mechanism import Mechanism
from ccf_agents.model.joints.elements import Element, alone, coefficients, tied

_NUDGE = 1e-6
_TOLERANCE = 3.0  # The mean squared error at which a window's weight is halved, in typical ones.
_ACCURATE = 1e-2  # Errors below this share of a window's curvature are not pursued.
_BALANCE = 0.3  # Nor are those below this part of the worst coordinate's share.
_MOST_LOST = 0.6  # Of a mass, in one step.
_DAMPINGS = 10.0 ** np.arange(-7, 3)


@dataclass(frozen=True, eq=False)
class Shooting:
    mechanism: Mechanism
    positions: Array
    """(windows, steps + 1, coordinates), with angles unwrapped."""
    inputs: Array
    """(windows, steps, inputs), as they act."""
    starts: Array
    """(windows, 2 * coordinates)."""
    scale: Array
    """(coordinates,) a typical error. Losses can be compared only while it stays the same."""
    elements: tuple[Element, ...]
    """What may move. The first are masses, one for each coordinate."""

    @classmethod
    def of(
        cls,
        mechanism: Mechanism,
        positions: Array,
        inputs: Array,
        elements: tuple[Element, ...] = (),
    ) -> Self:
        """With starts that suit the mechanism as it is, found on ever more of each window."""
        starts = np.hstack([positions[:, 0], positions[:, 1] - positions[:, 0]])
        scale, steps = curvature(positions), inputs.shape[1]
        elements = elements or alone(*mechanism.terms)
        for seen in sorted({min(each, steps) for each in (2, 4, 8, 16, 32, steps)}):
            part = cls(
                mechanism, positions[:, : seen + 1], inputs[:, :seen], starts, scale, elements
            )
            part = part.rescaled()._restarted()
            starts = part.starts
        return part.rescaled()

    @cached_property
    def values(self) -> Array:
        """Of the elements."""
        return np.asarray(np.linalg.lstsq(self.ties.T, self.mechanism.coefficients[0])[0], float)

    @cached_property
    def ties(self) -> Array:
        return tied(self.elements)[1]

    def with_values(self, values: dict[Element, float]) -> Self:
        mechanism = self.mechanism.with_terms(coefficients(values))
        return replace(self, mechanism=mechanism, elements=tuple(values))

    @cached_property
    def states(self) -> Array:
        """(windows, steps + 1, 2 * coordinates)."""
        states = [self.starts]
        for acting in self.inputs.swapaxes(0, 1):
            states.append(self.mechanism.move(states[-1], acting))
        return np.clip(np.nan_to_num(np.stack(states, 1)), -1e6, 1e6)

    @cached_property
    def errors(self) -> Array:
        """(windows, frames * coordinates), in units of `scale`."""
        errors = self.states[..., : len(self.scale)] - self.positions
        return (errors / self.scale).reshape(len(errors), -1)

    @cached_property
    def losses(self) -> Array:
        return np.asarray(np.log1p(np.square(self.errors).mean(1) / _TOLERANCE))

    @cached_property
    def loss(self) -> float:
        """Scaled so that it falls by about the share of the squared error that is removed."""
        return float(self.losses.mean() * (1 + _TOLERANCE))

    @cached_property
    def typical_error(self) -> Array:
        """(coordinates,) the median window's."""
        squares = np.square(self.errors).reshape(self.positions.shape).mean(1)
        return np.asarray(self.scale * np.sqrt(np.median(squares, 0)))

    @property
    def unexplained(self) -> Array:
        """The typical error, as a share of that of moving at constant speed."""
        return self.typical_error / curvature(self.positions)

    def rescaled(self) -> Self:
        """A coordinate that fits far better than the worst would let only tiny steps through."""
        least = max(_ACCURATE, _BALANCE * self.unexplained.max())
        return replace(self, scale=np.hypot(self.typical_error, least * curvature(self.positions)))

    def improved(self, iterations: int, tolerance: float) -> Self:
        """After Levenberg-Marquardt steps, until one gains less than `tolerance`."""
        current, damping = self, 2
        for _ in range(iterations):
            better, damping = current._stepped(max(damping - 1, 0))
            current, gain = better, current.loss - better.loss
            if gain < tolerance:
                break
        return current

    def regression(self, pushes: Array) -> tuple[Array, Array]:
        """Columns and targets whose least squares give a Gauss-Newton step, and its gain in loss.

        `pushes` (windows, steps, 2 * coordinates, unknowns) are what each adds to each step.
        """
        return self._eliminated(self._responses(pushes))

    def pushes(self) -> Array:
        """Of the elements, each per `sizes`, and then of the timing."""
        mechanism, count = self.mechanism, len(self.sizes)
        nudges = _NUDGE * np.eye(count + 1)[:, None]
        nudged = replace(
            mechanism,
            coefficients=mechanism.coefficients + (self.sizes * nudges[..., :count]) @ self.ties,
            timing=mechanism.timing + nudges[..., count:],
        )
        return self._slopes(nudged.move(*self.points))

    @cached_property
    def sizes(self) -> Array:
        """For each element, the value at which it would rival the mechanism's accelerations."""
        effects = self.effects(self.mechanism.equations) @ self.ties.T
        effects = np.sqrt(np.median(np.square(effects), 0))
        typical = np.sqrt(np.square(np.diff(self.positions, 2, axis=1)).mean((0, 1))) + 1e-12
        return np.asarray(1 / (np.linalg.norm(effects / typical[:, None], axis=0) + 1e-12))

    def effects(self, equations: Equations) -> Array:
        """(windows * steps, coordinates, terms): how each term would change accelerations."""
        middles = (self.states[:, 1:] + self.states[:, :-1]) / 2
        q, v = np.hsplit(middles.reshape(-1, middles.shape[-1]), 2)
        mechanism, acting = self.mechanism, self.points[1]
        a = mechanism.accelerations(q, v, acting)
        forces = equations.regressors(q, v, a, acting - mechanism.idle)
        return np.nan_to_num(np.linalg.pinv(mechanism.inertia(q), hermitian=True) @ forces)

    def likely_pushes(self, equations: Equations) -> Array:
        """Of many terms at once, each taken as an impulse at mid-step."""
        size, F = len(self.scale), self._transitions
        effects = self.effects(equations).reshape(*F.shape[:2], size, -1)
        return np.asarray((F + np.eye(2 * size))[..., size:] / 2 @ effects)

    @cached_property
    def points(self) -> tuple[Array, Array]:
        """The state before every step, and its input."""
        count = self.inputs[..., 0].size
        return self.states[:, :-1].reshape(count, -1), self.inputs.reshape(count, -1)

    def _stepped(self, least: int) -> tuple[Self, int]:
        """The first of ever more damped steps that lowers the loss, and which that was."""
        responses = self._responses(self.pushes())
        columns, targets = self._eliminated(responses)
        curvatures, axes = np.linalg.eigh(columns.T @ columns)
        slopes = targets @ columns @ axes
        for index in range(least, len(_DAMPINGS)):
            change = axes @ (
                slopes / (np.abs(curvatures) + _DAMPINGS[index] * curvatures.mean() + 1e-300)
            )
            change *= self._allowed_share(self._changed(change))
            starts = self._starts_for(self.errors + responses @ change)
            trial = replace(self, mechanism=self._changed(change), starts=starts)
            if trial.loss < self.loss:
                return trial, index
        return self, len(_DAMPINGS) - 1

    def _changed(self, change: Array) -> Mechanism:
        return replace(
            self.mechanism,
            coefficients=self.mechanism.coefficients + (self.sizes * change[:-1]) @ self.ties,
            timing=np.clip(self.mechanism.timing + change[-1], -1.0, 1.0),
        )

    def _allowed_share(self, other: Mechanism) -> float:
        """How much of the way to `other` leaves enough of the mass in every direction.

        Accelerations go as 1 / mass, so a linearised step overshoots when a mass must shrink.
        """
        ratios = np.linalg.solve(self.mechanism.inertia(self.poses), other.inertia(self.poses))
        lost = 1 - np.linalg.eigvals(np.nan_to_num(ratios)).real.min()
        return float(_MOST_LOST / max(lost, _MOST_LOST))

    def has_mass(self) -> bool:
        """Whether M(q) is positive definite."""
        return bool(np.linalg.eigvalsh(self.mechanism.inertia(self.poses))[:, 0].min() > 0)

    @cached_property
    def poses(self) -> Array:
        """Positions that were seen, and mixtures of them."""
        seen = self.positions[:, 0]
        return np.vstack([seen, anywhere(seen, self.mechanism.layout.angles)])

    def _restarted(self) -> Self:
        trial = replace(self, starts=self._starts_for(self.errors))
        better = (trial.losses < self.losses)[:, None]
        return replace(self, starts=np.where(better, trial.starts, self.starts))

    def _starts_for(self, errors: Array) -> Array:
        return np.asarray(self.starts - (self._freedom[1] @ errors[..., None])[..., 0])

    def _eliminated(self, responses: Array) -> tuple[Array, Array]:
        both = np.concatenate([responses, -self.errors[..., None]], -1)
        both -= self._freedom[0] @ (self._freedom[1] @ both)
        weights = np.exp(-self.losses) * (1 + 1 / _TOLERANCE) / self.errors.size
        both = (both * np.sqrt(weights)[:, None, None]).reshape(-1, both.shape[-1])
        return both[:, :-1], both[:, -1]

    def _responses(self, pushes: Array, first: Array | float = 0.0) -> Array:
        """(windows, frames * coordinates, unknowns): δ' = Fδ + push, seen as errors."""
        (windows, steps, _, unknowns), size = pushes.shape, len(self.scale)
        changes = np.empty((steps + 1, windows, 2 * size, unknowns))
        changes[0] = first
        for k in range(steps):
            changes[k + 1] = self._transitions[:, k] @ changes[k] + pushes[:, k]
        seen = changes[:, :, :size].swapaxes(0, 1) / self.scale[:, None]
        sound = np.abs(seen).max((1, 2, 3), keepdims=True) < 1e30
        return np.where(sound, seen, 0.0).reshape(windows, -1, unknowns)

    @cached_property
    def _freedom(self) -> tuple[Array, Array]:
        """The errors' responses to the starts, and their pseudo-inverses."""
        responses = self._responses(0 * self._transitions, np.eye(self.starts.shape[1]))
        return responses, np.asarray(np.linalg.pinv(responses), dtype=np.float64)

    @cached_property
    def _transitions(self) -> Array:
        states, acting = self.points
        nudges = _NUDGE * np.eye(states.shape[1])[:, None]
        return self._slopes(self.mechanism.move(states + nudges, acting))

    def _slopes(self, moved: Array) -> Array:
        """From each nudge's (points, state) results, to (windows, steps, state, nudges)."""
        following = self.states[:, 1:]
        slopes = (moved.reshape(-1, *following.shape) - following) / _NUDGE
        return np.moveaxis(slopes, 0, -1)


def anywhere(seen: Array, angles: tuple[int, ...]) -> Array:
    """As many poses: mixtures of those that were seen, with the `angles` all round."""
    rng = np.random.default_rng(0)
    poses = rng.permuted(seen, axis=0)
    poses[:, list(angles)] = rng.uniform(-np.pi, np.pi, (len(seen), len(angles)))
    return poses


def curvature(positions: Array) -> Array:
    """(coordinates,) how far the windows are from straight lines."""
    line = np.vander(np.arange(positions.shape[1]), 2)
    left = positions - line @ np.linalg.pinv(line) @ positions
    return np.asarray(
        np.sqrt(np.median(np.square(left).mean(1), 0)) + 1e-3 * left.std((0, 1)) + 1e-12
    )
