"""A mechanism compiled for planning and filtering: the step of `mechanism.py`.

The kernels' arrays have a column for each trial, so that the innermost loops vectorise.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numba import njit

from ccf_agents.core.arrays import Array, Index
from ccf_agents.model.dynamics.lagrangian import Part, Shape

if TYPE_CHECKING:
    from ccf_agents.model.dynamics.mechanism import Mechanism

_compile = njit(cache=True, error_model="numpy", fastmath={"contract"})
_NUDGE = 1e-7  # In fitting's units.
_POWER, _SINE = int(Shape.POWER), int(Shape.SINE)


class Tables(NamedTuple):
    """For [latent, action] = origin + unit * (fitting's values)."""

    origin: Array
    unit: Array
    functions: Index
    """A row for each: its shape, and then k."""
    cells: Index
    """A row for each entry of `Equations`' matrices that is not zero: function, row and column.
    The potential is a further row, in the column of the constant."""
    values: Array
    idle: Array
    context: int
    delay: int
    span: int
    substeps: int
    timing: float


class CompiledMechanism:
    """It is a `Mechanics`. A latent and its action must have the same leading axes."""

    def __init__(self, mechanism: "Mechanism", origin: Array, unit: Array) -> None:
        self._mechanism, self._origin, self._unit = mechanism, origin, unit
        self.joints, self.context = mechanism.layout.joints, mechanism.layout.context
        self._tables = tuple(_tables(mechanism, origin, unit))  # numba is slow with named ones.

    def step(self, latent: Array, action: Array) -> Array:
        return _step(self._tables, _points(latent, action)).reshape(latent.shape)

    def linearize(self, latent: Array, action: Array) -> tuple[Array, Array]:
        F = _jacobians(self._tables, _points(latent, action)).reshape(*latent.shape, -1)
        return F[..., : latent.shape[-1]], F[..., latent.shape[-1] :]

    def simulate(self, latent: Array, guides: Array, gains: Array, limits: Array) -> Array:
        return _simulate(self._tables, *map(np.ascontiguousarray, (latent, guides, gains, limits)))

    def energy(self, latent: Array) -> Array:
        flat = np.ascontiguousarray(latent.reshape(-1, latent.shape[-1]))
        return _energy(self._tables, flat).reshape(latent.shape[:-1])

    def held(self, steps: int) -> Self:
        return type(self)(self._mechanism.held(steps), self._origin, self._unit)

    def without_context(self) -> Self:
        constants = np.arange(self.joints, self.joints + self.context)
        layout = replace(self._mechanism.layout, outputs=self.joints, context=0)
        origin, unit = np.delete([self._origin, self._unit], constants, axis=1)
        return type(self)(replace(self._mechanism, layout=layout), origin.copy(), unit.copy())


def _tables(mechanism: "Mechanism", origin: Array, unit: Array) -> Tables:
    layout, equations, coefficients = mechanism.layout, mechanism.equations, mechanism.coefficients
    functions = list(equations.functions)
    matrices = equations.tables(coefficients[0]).reshape(len(functions), layout.joints, -1)
    cells, values = np.argwhere(matrices).tolist(), matrices[matrices != 0].tolist()
    for term, value in zip(mechanism.terms, coefficients[0], strict=True):
        if term.part == Part.POTENTIAL:
            functions += [term.function] * (term.function not in functions)
            cells.append([functions.index(term.function), layout.joints, -1])
            values.append(value)
    return Tables(
        np.array(origin, np.float64),
        np.array(unit, np.float64),
        np.array([(shape, *k) for shape, k in functions], np.int64),
        np.array(cells, np.int64),
        np.array(values, np.float64),
        np.array(mechanism.idle[0], np.float64),
        int(layout.context),
        int(layout.delay),
        int(mechanism.span),
        int(mechanism.substeps),
        float(mechanism.timing[0, 0]),
    )


def _points(latent: Array, action: Array) -> Array:
    points = np.concatenate([latent, action], -1)
    return np.ascontiguousarray(points.reshape(-1, points.shape[-1]), np.float64)


@_compile
def _functions(functions: Index, q: Array, f: Array) -> None:
    """Fills the first rows of `f`. The rest are room for sinusoids, which multiply as e^(iq)."""
    (count, columns), trials = functions.shape, q.shape[1]
    for j in range(columns - 1):
        turns = False
        for i in range(count):
            turns |= functions[i, 0] != _POWER and functions[i, 1 + j] != 0
        for b in range(trials if turns else 0):
            f[count + 2 * j, b], f[count + 2 * j + 1, b] = np.cos(q[j, b]), np.sin(q[j, b])
    for i in range(count):
        # The row holds the real part, and the last one the imaginary. sin x is Re -i e^(ix).
        sine = functions[i, 0] == _SINE
        for b in range(trials):
            f[i, b], f[-1, b] = 0.0 if sine else 1.0, -1.0 if sine else 0.0
        for j in range(columns - 1):
            sign = -1.0 if functions[i, 1 + j] < 0 else 1.0
            for _ in range(abs(functions[i, 1 + j])):
                if functions[i, 0] == _POWER:
                    for b in range(trials):
                        f[i, b] *= q[j, b]
                    continue
                for b in range(trials):
                    cos, sin = f[count + 2 * j, b], sign * f[count + 2 * j + 1, b]
                    f[i, b], f[-1, b] = (
                        f[i, b] * cos - f[-1, b] * sin,
                        f[i, b] * sin + f[-1, b] * cos,
                    )


@_compile
def _accelerate(cells: Index, values: Array, f: Array, motion: Array, system: Array) -> None:
    """Solves `system` = [M, forces] in place. `motion` is [u, 1, v], and room for v⊗v."""
    n, trials = len(system), f.shape[1]
    speeds = len(motion) - n * n - n
    for i in range(n):
        for j in range(n):
            for b in range(trials):
                motion[speeds + n + i * n + j, b] = motion[speeds + i, b] * motion[speeds + j, b]
    system[:] = 0.0
    for c in range(len(cells)):
        function, row, column, value = cells[c, 0], cells[c, 1], cells[c, 2], values[c]
        if column >= n:
            for b in range(trials):
                system[row, n, b] += value * f[function, b] * motion[column - n, b]
        elif row < n:
            for b in range(trials):
                system[row, column, b] += value * f[function, b]
    for i in range(n):
        for j in range(i + 1, n + 1):
            for b in range(trials):
                system[i, j, b] /= system[i, i, b]
            for other in range(n):
                for b in range(trials if other != i else 0):
                    system[other, j, b] -= system[other, i, b] * system[i, j, b]


@_compile
def _room(tables: Any, trials: int) -> tuple[Array, Array, Array, Array]:
    count, n, inputs = len(tables[2]), tables[2].shape[1] - 1, len(tables[5])
    return (
        np.empty((count + 2 * n + 1, trials)),
        np.ones((inputs + 1 + n + n * n, trials)),
        np.empty((n, n + 1, trials)),
        np.empty((2 * n + inputs, trials)),
    )


@_compile
def _advance(tables: Any, x: Array, room: Any) -> None:
    """Moves the latents in the columns x = [latent, action] a step on, in fitting's units."""
    functions, cells, values, idle, context, delay, span, substeps, timing = tables[2:]
    f, motion, system, stage = room  # A stage is q, the first acceleration, and the input.
    n, inputs, (width, trials) = len(system), len(idle), x.shape
    v, queue, h = n + context, 2 * n + context, span / substeps
    for i in range(inputs):
        action = width - inputs + i
        for b in range(trials):
            stage[2 * n + i, b] = max(span - delay, 0) / span * x[action, b] - idle[i]
        for age in range(delay - 1, -1, -1):
            here = queue + age * inputs + i
            for b in range(trials):
                stage[2 * n + i, b] += x[here, b] / span if delay - age <= span else 0.0
                x[here, b] = x[action if age < span else here - span * inputs, b]
    for k in range(2 * substeps):
        node = k % 2 * 2 / 3
        ramp = 1 + (0.5 - (k // 2 + node) / substeps) * 12 / span * timing
        for i in range(inputs):
            for b in range(trials):
                motion[i, b] = ramp * stage[2 * n + i, b]
        for i in range(n):
            for b in range(trials):
                stage[n + i, b] = first = h * system[i, n, b] if k % 2 else 0.0
                stage[i, b] = x[i, b] + node * h * (x[v + i, b] + first / 3)
                motion[inputs + 1 + i, b] = x[v + i, b] + node * first
        _functions(functions, stage, f)
        _accelerate(cells, values, f, motion, system)
        for i in range(n * (k % 2)):
            for b in range(trials):
                first, second = stage[n + i, b], h * system[i, n, b]
                x[i, b] += h * (x[v + i, b] + (first + second) / 4)
                x[v + i, b] += (first + 3 * second) / 4


@_compile
def _columns(tables: Any, points: Array, copies: int | np.int64) -> Array:
    x = np.empty((points.shape[1], len(points) * copies))
    for j in range(len(x)):
        for b in range(len(points)):
            for copy in range(copies):
                x[j, b * copies + copy] = (points[b, j] - tables[0][j]) / tables[1][j]
    return x


@_compile
def _step(tables: Any, points: Array) -> Array:
    x = _columns(tables, points, np.int64(1))
    _advance(tables, x, _room(tables, len(points)))
    following = np.empty((len(points), len(x) - len(tables[5])))
    for b in range(len(points)):
        for j in range(following.shape[1]):
            following[b, j] = tables[0][j] + tables[1][j] * x[j, b]
    return following


@_compile
def _jacobians(tables: Any, points: Array) -> Array:
    """[A B] at each point, by differences."""
    unit, (batch, width) = tables[1], points.shape
    x, F = _columns(tables, points, width + 1), np.empty((batch, width - len(tables[5]), width))
    for b in range(batch):
        for j in range(width):
            x[j, b * (width + 1) + j] += _NUDGE
    _advance(tables, x, _room(tables, x.shape[1]))
    for b in range(batch):
        for i in range(F.shape[1]):
            for j in range(width):
                change = x[i, b * (width + 1) + j] - x[i, b * (width + 1) + width]
                F[b, i, j] = change * unit[i] / (_NUDGE * unit[j])
    return F


@_compile
def _energy(tables: Any, latents: Array) -> Array:
    """v'M(q)v / 2 + V(q)."""
    functions, cells, values, _, context = tables[2:7]
    x, f = _columns(tables, latents, np.int64(1)), _room(tables, len(latents))[0]
    n, energy = functions.shape[1] - 1, np.zeros(len(latents))
    _functions(functions, x, f)
    for c in range(len(cells)):
        function, row, column = cells[c, 0], cells[c, 1], cells[c, 2]
        for b in range(len(latents) if column < n else 0):
            speeds = x[n + context + row, b] * x[n + context + column, b] / 2 if row < n else 1.0
            energy[b] += values[c] * f[function, b] * speeds
    return energy


@_compile
def _simulate(tables: Any, latent: Array, guides: Array, gains: Array, limits: Array) -> Array:
    origin, unit, (batch, steps, width), size = tables[0], tables[1], guides.shape, len(latent)
    trials, x, room = np.zeros(guides.shape), np.empty((width, batch)), _room(tables, batch)
    for k in range(steps):
        for b in range(batch):
            for j in range(size):
                trials[b, k, j] = origin[j] + unit[j] * x[j, b] if k else latent[j]
            own = b if gains.shape[1] > 1 else 0
            for i in range(width - size if k < steps - 1 else 0):
                wanted = guides[b, k, size + i]
                before = trials[b, k - 1, size + i] if k else limits[3, i]
                for j in range(size):
                    wanted += gains[k, own, i, j] * (trials[b, k, j] - guides[b, k, j])
                wanted = min(max(wanted, before - limits[2, i]), before + limits[2, i])
                trials[b, k, size + i] = min(max(wanted, limits[0, i]), limits[1, i])
            for j in range(size if k else 0, width):
                x[j, b] = (trials[b, k, j] - origin[j]) / unit[j]
        if k < steps - 1:
            _advance(tables, x, room)
    return trials
