"""Fit joints of known kinds as a tree of rigid links: balance the forces, and then shoot."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from ccf_agents.core.arrays import Array, Mask, thin
from ccf_agents.model.dynamics.lagrangian import Part
from ccf_agents.model.dynamics.mechanism import MOST_SUBSTEPS, Mechanism
from ccf_agents.model.experience import Stretches
from ccf_agents.model.job import Job
from ccf_agents.model.joints.balance import Balance, Paths, kernel
from ccf_agents.model.joints.elements import Element, Group, coefficients, first_term
from ccf_agents.model.joints.growing_windows import shooting, with_substeps
from ccf_agents.model.joints.readings import Machine
from ccf_agents.model.joints.rigid import Topology
from ccf_agents.model.joints.shooting import Shooting, curvature
from ccf_agents.model.joints.stepwise import Library, choose_terms

_WIDTHS, _STEPS = (1, 3, 5, 9, 15, 25), (8, 16, 32)
_CLEAR = 10.0  # Averages are widened until accelerations are this many times their noise,
_BENT = 15.0  # and windows lengthened until they bend by this many times the sensor's.
_LONGEST_LAG = 4
_AVERAGES = 600
_FEWEST_WINDOWS = 8
_SEARCH_STEPS = 1200  # In all windows together.
_POLISH_STEPS = 10_000  # Likewise, and counted for each joint.
_ROUNDS, _SETTLED, _CONVERGING = 5, 0.01, 0.15
_BETTER, _MUCH_BETTER = 0.02, 0.1  # In a balance's cost: shares of the left-over accelerations.
_CLOSE = 0.35  # Likewise.
_PHASES = np.geomspace(1.0, 16.0, 9)  # Radians of a hill's sinusoid, over the range of its slide.
# The fastest decay rate, times a substep: while masses must be free to shrink, and in the end.
# Beyond 2, the integration diverges.
_STIFFEST, _STIFFEST_KEPT = 0.5, 0.9
_HOPELESS = 0.6  # Of the curvature, left unexplained by the rigid links.
_FREE_FORM = 2  # With at most so many joints, terms that rigid links lack are tried too.


def fit_linkage(begun: Machine, job: Job) -> tuple[Machine, Shooting]:
    """The joints in the units that suit their equations, and the fit."""
    noise, steps, delay = sensor_noise(begun), _window_steps(begun), job.settings.delay
    job.journal.show("balancing the forces")
    paths, trees = _start(begun, noise, delay)
    stretch = np.ptp(paths.positions, axis=0) / np.ptp(begun.outputs, axis=0)
    delay = max(0, int(np.ceil(paths.lag - 0.5))) if delay is None else delay
    begun = begun.but(
        encoder=replace(begun.encoder, unit=begun.encoder.unit / stretch),
        dynamics=replace(
            begun.dynamics,
            layout=replace(begun.dynamics.layout, delay=delay),
            timing=np.full((1, 1), delay - paths.lag),
            substeps=4,
        ),
    )
    steps = max(2, min(steps, _reach(begun.data.training) - delay))
    job.journal.show(f"choosing terms on {steps} steps")
    tree, fit = trees[0], _shot(begun, _first_values(paths, trees[0]), steps)
    for other in trees[1:]:
        rival = _shot(begun, _first_values(paths, other), steps)
        if np.log(rival.unexplained / fit.unexplained).mean() < -_MUCH_BETTER:
            tree, fit = other, rival
    if unexplained(fit, noise * stretch).max() > _HOPELESS:
        return begun, fit
    fit, most = choose_terms(fit, _library(tree)), _POLISH_STEPS // max(len(noise), 2)
    fit = shooting(begun, _with_substeps(fit, _STIFFEST_KEPT), steps, most, fit.elements)
    return begun, fit.improved(4, 2e-3)


def sensor_noise(begun: Machine) -> Array:
    """(joints,) from fourth differences, to which smooth motion adds little."""
    windows = thin(begun.data.training.windows(4), 4000)
    if len(windows) < _FEWEST_WINDOWS:
        raise ValueError("the joints are seen for too few steps in a row to show how they move")
    differences = np.diff(begun.outputs[windows], 4, axis=1)[:, 0]
    return np.asarray(np.median(np.abs(differences), axis=0) / (0.6745 * np.sqrt(70)) + 1e-12)


def unexplained(fit: Shooting, noise: Array) -> Array:
    """(joints,) the share of the paths' curvature that is neither predicted nor noise."""
    return np.asarray(
        np.sqrt(np.maximum(fit.typical_error**2 - noise**2, 0)) / curvature(fit.positions)
    )


def _shot(begun: Machine, values: dict[Element, float], steps: int) -> Shooting:
    """From those values, on short windows and then on long ones."""
    first = shooting(begun, begun.dynamics.with_terms(coefficients(values)), 2, 200)
    fit = _converged(begun, _with_substeps(first), tuple(values), min(steps, max(steps // 4, 4)))
    return _converged(begun, fit.mechanism, fit.elements, steps)


def _converged(begun: Machine, mechanism: Mechanism, elements: Group, steps: int) -> Shooting:
    """As errors shrink, so does their scale. Lighter masses may need more substeps."""
    fit = shooting(begun, mechanism, steps, _SEARCH_STEPS, elements)
    for _ in range(_ROUNDS):
        before, fit = fit.loss, fit.improved(4, _SETTLED)
        settled, mechanism = before - fit.loss < _CONVERGING, _with_substeps(fit)
        if mechanism.substeps > fit.mechanism.substeps:
            fit, settled = replace(fit, mechanism=mechanism), False
        if settled:
            break
        fit = fit.rescaled()
    return fit


def _with_substeps(fit: Shooting, stiffest: float = _STIFFEST) -> Mechanism:
    """Where damping is stiff, steps need only be stable: the coefficients make up for the rest."""
    mechanism, size = fit.mechanism, len(fit.scale)
    q, idle = np.repeat(fit.poses[:, None], size, axis=1), np.zeros((len(fit.poses), size, 1))
    ahead, back = (
        mechanism.accelerations(q, idle + sign * np.eye(size), idle + mechanism.idle)
        for sign in (1, -1)
    )
    rate = np.abs(np.linalg.eigvals(np.nan_to_num(ahead - back) / 2)).max() / stiffest
    if rate < 1:
        return with_substeps(fit)
    return replace(mechanism, substeps=int(min(np.ceil(rate), MOST_SUBSTEPS)))


def _library(tree: Topology) -> Library:
    hinges: Mask = np.array(tree.hinges)
    turning = hinges | np.isin(np.arange(len(hinges)), tree.hilly)
    return Library(turning, ~hinges, tree.inputs, tree, free_form=len(hinges) <= _FREE_FORM)


def _reach(stretches: Stretches) -> int:
    """A length that most transitions' stretches have; if that is short, that half of them have.

    Brief falls under random inputs must not be left out for long runs under a controller, whose
    inputs echo the sensor's noise and so make the plant seem more unstable than it is.
    """
    most, half = np.quantile(np.repeat(stretches.steps, stretches.steps), [0.2, 0.5])
    return int(max(most, min(half, _STEPS[0])))


def _window_steps(begun: Machine) -> int:
    training, noise = begun.data.training, sensor_noise(begun)
    lengths = sorted({min(steps, _reach(training)) for steps in _STEPS})
    for steps in lengths[:-1]:
        if (curvature(begun.outputs[thin(training.windows(steps), 500)]) > _BENT * noise).all():
            return steps
    return lengths[-1]


def _start(begun: Machine, noise: Array, delay: int | None) -> tuple[Paths, list[Topology]]:
    """The lag of the inputs, which link carries which, and hills: each by its best balance.

    Noise can favour a wrong tree by a little, so a close second is given too.
    """
    training, layout = begun.data.training, begun.layout
    longest = min(_LONGEST_LAG, _reach(training) // 8) if delay is None else delay
    width = _width(begun, noise, _reach(training) - longest - 1)
    windows = thin(training.windows(width + 1 + longest, -(-width // 3)), _AVERAGES)
    if len(windows) < _FEWEST_WINDOWS:
        raise ValueError("the joints are seen for too few steps in a row to show how they move")
    inputs = begun.data.inputs - begun.dynamics.idle
    paths = Paths(begun.outputs, inputs, windows[:, 1 + longest : -1], layout.angles, delay or 0)
    tree = Topology.chain(tuple(layout.output_space.angles.tolist()), layout.inputs)
    tried = {tree: _balanced(paths, tree)}
    for hinge in layout.angles[1:]:
        for other in tree.remounted(hinge):
            tried[other] = _balanced(paths, other)
            tree = other if tried[other].cost < tried[tree].cost - _BETTER else tree
    best = tried.pop(tree)
    seconds = sorted(tried, key=lambda other: tried[other].cost)[:1]
    seconds = [other for other in seconds if tried[other].cost < best.cost + _CLOSE]
    if best.cost < paths.balanced(tree.usual).cost - _MUCH_BETTER:
        for slide in np.flatnonzero(~layout.output_space.angles).tolist():
            paths, tree, best = _with_hill(paths, tree, best, slide)
    for step, end in ((0.5, longest + 0.5), (-0.5, (delay or 0) - 0.5)):
        while paths.lag != end:
            later = replace(paths, lag=paths.lag + step)
            if not (trial := _balanced(later, tree)).cost < best.cost - _BETTER:
                break
            paths, best = later, trial
    return paths, [tree, *(replace(other, hilly=tree.hilly) for other in seconds)]


def _first_values(paths: Paths, tree: Topology) -> dict[Element, float]:
    """Over small swings, a motor on a free joint can pass for its coupling to a driven one."""
    groups, best = tree.usual, paths.balanced(tree.usual)
    if (fuller := _balanced(paths, tree)).cost < best.cost - _MUCH_BETTER:
        groups, best = tree.usual + tree.occasional, fuller
    gains = [group for group in groups if first_term(group).part == Part.GAIN]
    without = {gain: paths.balanced([g for g in groups if g != gain]).cost for gain in gains}
    for gain in sorted(gains, key=without.__getitem__):
        if without[gain] < best.cost + _BETTER:
            fewer = [group for group in groups if group != gain]
            if (trial := paths.balanced(fewer)).cost < best.cost + _BETTER:
                groups, best = fewer, trial
    return best.values


def _balanced(paths: Paths, tree: Topology) -> Balance:
    return paths.balanced(tree.usual + tree.occasional)


def _width(begun: Machine, noise: Array, widest: int) -> int:
    """Of the averages: the least at which accelerations stand out, or that at which most do."""

    def clarity(width: int) -> float:
        weights = np.convolve(kernel(width), [1, -2, 1])
        windows = begun.outputs[thin(begun.data.training.windows(width + 1), 1000)]
        ratios = np.median(np.abs(weights @ windows), axis=0) / (0.6745 * noise)
        return min(float(ratios.min() / np.linalg.norm(weights)), _CLEAR)

    return max((width for width in _WIDTHS if width <= max(widest, 1)), key=clarity)


def _with_hill(
    paths: Paths, tree: Topology, level: Balance, slide: int
) -> tuple[Paths, Topology, Balance]:
    """With a sinusoid as the slide's potential, if one does better than a spring."""
    hilly, width = (
        replace(tree, hilly=(*tree.hilly, slide)),
        np.ptp(paths.positions[paths.frames, slide]),
    )

    def stretched(phase: float) -> Paths:
        stretch = np.where(np.arange(len(tree.hinges)) == slide, phase / width, 1.0)
        return replace(paths, positions=paths.positions * stretch)

    def cost(phase: float) -> float:
        """With a shorter unit, the same left-over accelerations are larger numbers."""
        return stretched(phase).balanced(hilly.usual).cost - float(np.log(phase / width))

    first = min(_PHASES, key=cost)
    found = minimize_scalar(
        cost, bounds=(first / 1.5, first * 1.5), options={"xatol": 3e-3 * first}
    )
    if not found.fun < level.cost - _BETTER:
        return paths, tree, level
    return stretched(found.x), hilly, _balanced(stretched(found.x), hilly)
