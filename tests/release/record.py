"""Writes the files of this folder. Run it with the release (0.1.0, commit 37542b8) alone.

    git worktree add ../release 37542b8
    PYTHONPATH=tests:../release:../release/agents:../release/benchmarks \
        python -m release.record [NAME ...]

A name is a model's, or `rollouts`, `results` or `interface`; the default is all. If a test of this
folder fails, mend the code: files written by a later version would prove nothing.
"""

import json
import shutil
import sys
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file

import ccf_agents
from ccf_agents import FitSettings, FitWarning, Rollouts, fit
from ccf_benchmarks.cli import main as ccf_bench
from release import answers, interface

HERE = Path(__file__).parent
RELEASE = Path(ccf_agents.__file__).parents[2]


# Plants: (canonical state, applied input) -> next state.
def spring(z, u):
    return np.array([z[1], -0.85 * z[0] + 1.6 * z[1] + 0.2 * u[0]])


def coupled(z, u):
    first = -0.7 * z[0] + 1.4 * z[1] + 0.1 * z[2] + 0.3 * u[0]
    return np.array([z[1], first, z[3], -0.5 * z[2] + 0.9 * z[3] - 0.1 * z[1] + 0.3 * u[1]])


def uneven(z, u):
    last = 0.3 * z[1] - 0.9 * z[2] + 1.3 * z[3] + 0.3 * u[1]
    return np.array([0.8 * z[0] + 0.3 * u[0], z[2], z[3], last])


def varying_gain(z, u):
    drift = -0.7 * z[0] + 1.2 * z[1] - 0.3 * np.sin(2 * z[0]) * z[1]
    return np.array([z[1], drift + 0.3 * (1 + 0.4 * np.tanh(2 * z[1])) * u[0]])


def uneven_nonlinear(z, u):
    return np.array([0.8 * np.tanh(z[0]) + 0.3 * u[0], *varying_gain(z[1:], u[1:])])


def duffing(z, u):
    return spring(z, u) - [0, 0.15 * z[1] ** 3]


def friction(z, u):
    return spring(z, u) - [0, 0.06 * np.tanh(12 * (z[1] - z[0]))]


def wheel(z, u):
    return np.array([z[1], z[1] + 0.85 * (z[1] - z[0]) + 0.12 * u[0]])


def pendulum(z, u):
    return wheel(z, u) - [0, 0.06 * np.sin(z[1])]


def rubbing_pendulum(z, u):
    return pendulum(z, u) - [0, 0.03 * np.tanh(20 * (z[1] - z[0]))]


# Sensors: (state, the input of its row, generator) -> observation.
def mixed(z, u, rng):
    return np.cos(np.outer(np.arange(1, len(z) + 3), np.arange(1, len(z) + 1))) @ z


def bent(z, u, rng):
    return np.sinh(2 * mixed(z, u, rng)[:2])


def position(z, u, rng):
    return 3 + 2 * z[:1]


def positions(z, u, rng):
    return z[::2]


def feedthrough(z, u, rng):
    return z[:1] + 0.3 * u


def powers(z, u, rng):
    return np.array([z[0] + z[0] ** 2, z[0] ** 2 - 0.5 * z[0], np.sin(z[0])])


def bent_position(z, u, rng):
    return np.exp([2 * z[0], -3 * z[0]])


def circle(z, u, rng):
    return np.array([np.cos(z[0]), np.sin(z[0])])


def _spot(x, y, width=1.3):
    rows, columns = np.mgrid[:8, :9]
    return np.exp(-0.5 * ((columns - 4 - x) ** 2 + (rows - 3.5 - y) ** 2) / width**2)[..., None]


def _pixels(values):
    return np.clip(np.round(values), 0, 255).astype(np.uint8)


def dot(z, u, rng):
    return _pixels(40 + 200 * _spot(*1.2 * z[:2]))


def coloured_dot(z, u, rng):
    return _pixels([20, 60, 220] + _spot(*1.2 * z[:2]) * [200, 90, -180])


def sliding_dot(z, u, rng):
    return _pixels(40 + 200 * _spot(1.5 * z[0], 0))


def flickering_dot(z, u, rng):
    return _pixels((70 + 110 * _spot(*1.2 * z[:2])) * rng.uniform(0.7, 1.3))


def light_and_dark(z, u, rng):
    return _pixels(128 + 120 * (_spot(*2.5 * z[:2], 0.7) - _spot(*2.5 * z[2:], 0.7)))


def hand(z, u, rng):
    return _pixels(40 + 200 * _spot(*2.2 * circle(z, u, rng)))


# Costs: (state, input) -> minus the reward.
def bowl(z, u):
    return (z - 0.1) @ (z - 0.1) + 0.3 * u @ u + 0.1 * z[0] * u[0]


def saddle(z, u):
    return 3 * z[0] ** 2 - z[1] ** 2 + 0.5 * u @ u


def ripples(z, u):
    return 1 - np.cos(4 * z[0]) + 0.2 * z @ z + 0.3 * u @ u


def turned(z, u):
    return 1 - np.cos(z[0] - 0.3) + (z[1] - z[0]) ** 2 + 0.5 * u @ u


@dataclass(frozen=True)
class Kind:
    """How to make a model, and which arrays show that the file is of the kind that is meant."""

    plant: object = spring
    sensor: object = mixed
    cost: object = bowl
    orders: tuple = (2,)
    arguments: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    has: str = ""
    lacks: str = ""
    delay: int = 0
    bounds: tuple = (-1.0, 1.0)
    dt: float | None = 0.1
    noise: float = 2e-3
    goal: float = 0.2


NONLINEAR, POSITION = {"dynamics": "nonlinear"}, {"view": "position"}
ANGLES = POSITION | {"periodic": True}
TWO = {"plant": coupled, "orders": (2, 2)}
TURNING = {"plant": wheel, "sensor": circle, "cost": turned, "arguments": ANGLES}
SWINGING = TURNING | {"plant": pendulum, "arguments": ANGLES | NONLINEAR}

KINDS = {
    "state-auto-order": Kind(arguments={"order": "auto"}, has="Q", lacks="head0"),
    "state-delay": Kind(**TWO, delay=2, bounds=(-0.8, 1.3), dt=None),
    "state-uncoupled": Kind(uneven, orders=(1, 3)),
    "state-network-encoder": Kind(sensor=bent, has="kinked", noise=2e-4),
    "state-nonlinear": Kind(varying_gain, arguments=NONLINEAR, has="curve2", lacks="wires0"),
    "state-nonlinear-uncoupled-delay": Kind(
        uneven_nonlinear, orders=(1, 2), arguments=NONLINEAR, delay=1, has="wires2"
    ),
    "paper-linear": Kind(settings={"objective": "paper"}, has="head0"),
    "paper-nonlinear": Kind(
        varying_gain, arguments=NONLINEAR, settings={"objective": "paper"}, has="curve2"
    ),
    "integrators": Kind(settings={"objective": "integrators"}, has="shift place"),
    "reward-none": Kind(cost=None, lacks="Q H", bounds=(0.2, 1.5), goal=0.6),
    "reward-smooth": Kind(cost=saddle, has="H", lacks="waves"),
    "reward-waves": Kind(cost=ripples, has="H waves"),
    "position-signals": Kind(**TWO, sensor=positions, arguments=POSITION, has="signals"),
    "position-delay": Kind(sensor=position, arguments=POSITION, delay=2, has="signals"),
    "position-feedthrough": Kind(sensor=feedthrough, arguments=POSITION, has="feedthrough"),
    "position-vectors": Kind(
        sensor=powers, arguments=POSITION, settings={"max_steps": 0}, lacks="signals head0"
    ),
    "position-network-encoder": Kind(
        sensor=bent_position, arguments=POSITION, has="head0", noise=2e-4
    ),
    "position-more-outputs": Kind(arguments=POSITION, settings={"outputs": 2}),
    "position-cubic-feedthrough": Kind(
        duffing, feedthrough, arguments=POSITION | NONLINEAR, has="cubic feedthrough"
    ),
    "position-cubic-two-inputs": Kind(
        **TWO, sensor=positions, arguments=POSITION | NONLINEAR, delay=1, has="cubic"
    ),
    "position-network-drift": Kind(
        friction, position, arguments=POSITION | NONLINEAR, has="curve1", lacks="cubic", noise=2e-4
    ),
    "angles-linear": Kind(**TURNING, has="H", lacks="curve0"),
    "angles-cubic-delay": Kind(**SWINGING, delay=1, has="cubic waves", noise=1e-2),
    "angles-network-drift": Kind(
        **SWINGING | {"plant": rubbing_pendulum}, has="curve1", lacks="cubic", noise=2e-4
    ),
    "angles-pictures-linear": Kind(**TURNING | {"sensor": hand}, has="rows", lacks="curve0"),
    "angles-pictures-nonlinear": Kind(**SWINGING | {"sensor": hand}, has="rows curve0"),
    "pictures-plain": Kind(sensor=dot, has="rows", lacks="head0 brightness background"),
    "pictures-flicker": Kind(sensor=flickering_dot, has="brightness"),
    "pictures-split": Kind(**TWO, sensor=light_and_dark, has="background smooth head3"),
    "pictures-position": Kind(sensor=sliding_dot, arguments=POSITION, has="rows"),
    "pictures-nonlinear": Kind(varying_gain, dot, arguments=NONLINEAR, has="smooth curve2"),
    "own-encoder-vectors": Kind(has="0.weight"),
    "own-encoder-pictures": Kind(sensor=coloured_dot, has="1.num_batches_tracked"),
}


def observe(kind, z, u, rng):
    seen = kind.sensor(z, u, rng)
    return seen if seen.dtype == np.uint8 else seen + kind.noise * rng.normal(size=seen.shape)


def episode(kind, steps, rng, spread=1.0):
    inputs = len(kind.orders)
    z = 0.3 * spread * rng.normal(size=sum(kind.orders))
    if kind.arguments.get("periodic"):
        z = 0.3 * z + spread * rng.uniform(-np.pi, np.pi)
    actions = np.clip(spread * rng.uniform(*kind.bounds, (steps + 1, inputs)), *kind.bounds)
    applied = np.vstack([np.zeros((kind.delay, inputs)), actions])
    frames, rewards = [], []
    for action, u in zip(actions, applied, strict=False):
        frames.append(observe(kind, z, action, rng))
        rewards.append(-kind.cost(z, action) if kind.cost else 0)
        z = kind.plant(z, u)
    return np.array(frames), actions[:-1], rewards[:-1]


def fitted(name, kind, rng):
    episodes = [episode(kind, 50, rng) for _ in range(15)]
    frames, actions, rewards = zip(*episodes, strict=True)
    rollouts = Rollouts.from_arrays(
        frames,
        actions,
        rewards if kind.cost else None,
        action_bounds=kind.bounds,
        dt=kind.dt,
        input_names=["force", "torque"][: len(kind.orders)] if kind.delay else None,
    )
    torch.manual_seed(0)
    own = {"delay": kind.delay, "encoder": answers.own_encoder(name), "max_steps": 1600}
    settings = FitSettings(attempts=1, progress=False, **own | kind.settings)
    order = kind.orders[0] if len(set(kind.orders)) == 1 else kind.orders
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        return fit(rollouts, **{"order": order} | kind.arguments, settings=settings)


def record_model(name):
    kind, rng = KINDS[name], np.random.default_rng(0)
    path = answers.MODELS / f"{name}.safetensors"
    fitted(name, kind, rng).save(path)
    arrays = load_file(path)
    parts = {key.partition("/")[2] for key in arrays}
    parts |= {"feedthrough"} if arrays["dynamics/D"].any() else set()
    parts |= {"waves"} if len(arrays.get("cost/phases", ())) > 1 else set()
    if wrong := (set(kind.has.split()) - parts) | (set(kind.lacks.split()) & parts):
        sys.exit(f"{name} is not of its kind: look at {sorted(wrong)}")

    model = answers.load(name)
    frames, actions, _ = episode(kind, answers.STEPS, rng, spread=0.4)  # Plans should not saturate.
    strange = frames[:3, ::-1] // 2 if frames.ndim == 4 else 3 * frames[:3, ::-1] + 4
    given = {
        "observations": frames,
        "actions": actions,
        "latents": model.filter(frames, actions)[1:],
        "strange": strange,
        "goal": observe(kind, np.full(sum(kind.orders), kind.goal), 0 * actions[0], rng),
    }
    found = answers.model_answers(model, given) | answers.agent_answers(model, given)
    stored = {f"given.{key}": value for key, value in given.items()} | found
    np.savez_compressed(path.with_suffix(".npz"), facts=json.dumps(answers.facts(model)), **stored)
    print(f"{name}: {model}, {path.stat().st_size:,} bytes")


def record_rollouts():
    """Signals, with no optional array. tests/data/fixtures has pictures, with all of them."""
    signals, actions = np.arange(14.0).reshape(7, 2) / 4, np.linspace(-1, 1, 5)[:, None]
    rollouts = Rollouts.from_arrays([signals[:3], signals[3:]], [actions[:2], actions[2:]])
    replace(rollouts, output_names=("x", "Höhe")).save(HERE / "signals.rollouts")


def record_results():
    """One published run of each sort, and the figures that the report draws from them."""
    folder = HERE / "results"
    folder.mkdir(exist_ok=True)
    for agent in ("oracle", "idle", "ours", "dmdc", "ppo-pixels", "sac-latents"):
        (path,) = RELEASE.glob(f"benchmarks/results/control/CCF-MassSpring-v0_{agent}_0_*.json")
        shutil.copy(path, folder)
    ccf_bench(["report", str(folder), "--csv", str(HERE / "results.csv"), "--overwrite"])


def record_interface():
    text = json.dumps(interface.describe(), indent=1, ensure_ascii=False)
    interface.SNAPSHOT.write_text(text + "\n", "utf-8")


if __name__ == "__main__":
    others = {"rollouts": record_rollouts, "results": record_results, "interface": record_interface}
    for each in sys.argv[1:] or [*KINDS, *others]:
        others[each]() if each in others else record_model(each)
