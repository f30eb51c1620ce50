"""A cart-pole, an arm and an acrobot, with rewards from 0 to 1. Parameters are in SI units."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ccf_gym import checks
from ccf_gym.arrays import Array
from ccf_gym.options import Options
from ccf_gym.scenes.links import LinkScene
from ccf_gym.scenes.look import Look
from ccf_gym.systems.linkage import Link, Linkage
from ccf_gym.task import BoundedTask
from ccf_gym.world import World

SWING_STEPS, REACH_STEPS = 250, 100
UP = np.pi / 2
MARGIN = 1.15  # of the plain view, over the reach of a chain on a fixed hinge
NEAR = 0.2  # of an arm's reach: how close to the target a sparse reward asks its tip to be
STARTS = ("hanging", "upright", "anywhere")
START_ERROR = 0.05  # at most, in each position and speed

PerLink = float | Sequence[float]


def cart_pole(
    options: Options,
    look: Look,
    cart_mass: float = 1.0,
    pole_mass: float = 0.2,
    length: float = 1.0,
    cart_damping: float = 1.0,
    pole_damping: float = 0.002,
    force: float = 10.0,
    rail: float = 1.5,
    gravity: float = 9.81,
    dt: float = 0.04,
    start: str = "hanging",
) -> World:
    """A free pole on a driven cart, which meets bumpers at ±`rail`. The pole is upright at 0."""
    checks.positive(cart_mass=cart_mass, pole_mass=pole_mass, length=length, force=force, rail=rail)
    checks.number("cart_damping", cart_damping)
    checks.number("pole_damping", pole_damping)
    cart = Link(False, cart_mass, 0.0, cart_damping, force, travel=rail)
    pole = Link(True, pole_mass, length, pole_damping, heading=UP)
    system = _linkage([cart, pole], gravity, dt)
    reward = partial(_balanced, length)
    task = _task(system, reward, _swing_starts(system, start), length, SWING_STEPS)
    return _world(options, look, system, task, 2 * length)


def acrobot(
    options: Options,
    look: Look,
    mass: PerLink = 1.0,
    length: PerLink = 1.0,
    damping: PerLink = 0.05,
    torque: float = 6.0,
    gravity: float = 9.81,
    dt: float = 0.04,
    start: str = "anywhere",
) -> World:
    """Two links with a motor at the elbow alone. Both are upright at 0."""
    checks.positive(torque=torque)
    system = _linkage(_rods(2, mass, length, damping, np.array([0, torque]), UP), gravity, dt)
    reach = sum(link.length for link in system.links)
    reward = partial(_raised, system, reach)
    task = _task(system, reward, _swing_starts(system, start), reach, SWING_STEPS)
    return _world(options, look, system, task, MARGIN * reach)


def arm(
    options: Options,
    look: Look,
    links: int = 2,
    mass: PerLink = 0.5,
    length: PerLink = 0.5,
    damping: PerLink = 0.3,
    torque: PerLink = 1.5,
    gravity: float = 0.0,
    dt: float = 0.04,
    sparse: bool = False,
) -> World:
    """A motor at each hinge, and a target that is drawn anew for each episode."""
    checks.integer("links", links, 1, 4)
    checks.one_of("sparse", sparse, (False, True))
    rods = _rods(links, mass, length, damping, _each("torque", torque, links), 0.0)
    system, reach = _linkage(rods, gravity, dt, constants=2), sum(rod.length for rod in rods)
    reward = partial(_reached, system, reach)
    task = _task(system, reward, partial(_reach_start, system), reach / 2, REACH_STEPS)
    if sparse:
        task = replace(task, threshold=float(_bell(np.array(2 * NEAR))))
    return _world(options, look, system, task, MARGIN * reach)


def _bell(distance: Array) -> Array:
    """1 at 0, and 0.1 at ±1."""
    return np.asarray(0.1 ** (distance * distance))


def _balanced(length: float, state: Array, action: Array) -> Array:
    x, angle, spin = state[..., 0], state[..., 1], state[..., 3]
    upright, centred = (1 + np.cos(angle)) / 2, (1 + _bell(x / (2 * length))) / 2
    calm, gentle = (1 + _bell(spin / 5)) / 2, 1 - action[..., 0] ** 2 / 5
    return np.asarray(upright * centred * calm * gentle)


def _raised(system: Linkage, reach: float, state: Array, action: Array) -> Array:
    return _bell(np.abs(system.ends(state)[1][..., -1] / reach - 1j))


def _reached(system: Linkage, reach: float, state: Array, action: Array) -> Array:
    target = state[..., system.joints] + 1j * state[..., system.joints + 1]
    miss = np.abs(system.ends(state)[1][..., -1] - target) / reach
    return _bell(2 * miss)


def _swing_starts(system: Linkage, start: str) -> Callable[[np.random.Generator], Array]:
    checks.one_of("start", start, STARTS)
    middle, width = np.zeros(system.size), np.full(system.size, START_ERROR)
    if start == "hanging":
        middle[system.hinges.argmax()] = np.pi
    if start == "anywhere":
        width[np.flatnonzero(system.hinges)] = np.pi
    return partial(_uniform, middle - width, middle + width)


def _uniform(low: Array, high: Array, rng: np.random.Generator) -> Array:
    return rng.uniform(low, high)


def _reach_start(system: Linkage, rng: np.random.Generator) -> Array:
    """At rest in any pose. The target is where the tip is in another, neither straight nor shut."""
    pose, other = rng.uniform(-np.pi, np.pi, (2, system.joints))
    other[1:] = np.sign(other[1:]) * (0.6 + np.abs(other[1:]) * 0.6) / max(system.joints - 1, 1)
    target = system.ends(other)[1][-1]
    return np.concatenate([pose, [target.real, target.imag], np.zeros(system.joints)])


def _each(name: str, value: PerLink, links: int, may_be_zero: bool = False) -> Array:
    values = checks.finite_array(name, value, (), (links,))
    if (values < 0).any() or not (may_be_zero or values.all()):
        least = "at least" if may_be_zero else "greater than"
        raise ValueError(f"{name} must be {least} 0; got {value!r}")
    return values * np.ones(links)


def _rods(
    links: int, mass: PerLink, length: PerLink, damping: PerLink, torques: Array, heading: float
) -> list[Link]:
    sizes = _each("mass", mass, links), _each("length", length, links)
    rows = np.column_stack([*sizes, _each("damping", damping, links, True), torques]).tolist()
    return [Link(True, m, L, c, T, heading * (k == 0)) for k, (m, L, c, T) in enumerate(rows)]


def _linkage(links: list[Link], gravity: float, dt: float, constants: int = 0) -> Linkage:
    checks.number("gravity", gravity)
    checks.positive(dt=dt)
    return Linkage(links, gravity, dt, constants)


def _task(
    system: Linkage,
    reward: Callable[[Array, Array], Array],
    draw_start: Callable[[np.random.Generator], Array],
    metres: float,
    steps: int,
) -> BoundedTask:
    """Typical positions are `metres` or a quarter turn, and speeds cover them in half a second."""
    joints = np.where(system.hinges, np.pi / 2, metres)
    spread = np.concatenate([joints, np.full(system.positions - system.joints, metres), 2 * joints])
    return BoundedTask(reward, draw_start, spread, steps)


def _world(
    options: Options, look: Look, system: Linkage, task: BoundedTask, half_width: float
) -> World:
    if options.task != "regulation":
        raise ValueError(
            f"task={options.task!r} needs a plant in canonical form; a mechanism has its own reward"
        )
    top_speeds = 3 * task.spread[system.positions :] if options.view == "state" else None
    scene = LinkScene(system, half_width, look, top_speeds)
    return World(system, task, scene, system.dt, np.eye(system.size), system.positions)
