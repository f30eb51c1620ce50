"""How fast the envs step and draw, beside Pendulum-v1 and a plain copy of the same frames."""

import time
from collections.abc import Callable, Sequence
from itertools import cycle
from statistics import median
from typing import Any, NamedTuple

import gymnasium as gym
from threadpoolctl import threadpool_limits

import ccf_gym  # noqa: F401  (registers our ids)
from ccf_agents.data.pixels import without_display
from ccf_benchmarks.speed.rows import Row, number

SCENES = ("CCF-Linear-n3d2-v0", "CCF-MassSpring-v0", "CCF-Chain-m4d2-v0", "CCF-Docking-v0")
BATCH = 256
SINGLE_TARGET = 5_000
BATCH_TARGET = 25_000
ROUNDS = 15


class _Trial(NamedTuple):
    name: str
    envs: int
    work: Callable[[], Any]
    target: int | None = None

    def row(self, calls_per_second: Sequence[float]) -> Row:
        height, width = self.work().shape[-3:-1]
        what = f"{'' if self.target else 'peer: '}{self.name}, {self.envs} x {height}x{width}"
        rates = [self.envs * each for each in calls_per_second]
        unit = f"frames/s (fastest round: {number(max(rates))})"
        return Row(what, median(rates), unit, at_least=self.target)


def measure_envs(
    seconds: float = 3.0,
    env_ids: Sequence[str] = SCENES,
    clock: Callable[[], float] = time.perf_counter,
) -> list[Row]:
    """Frames per second on one core, under random actions and with resets included.

    Each row takes `seconds`, and is the median of its rounds. Rows take turns, so that a slow
    spell of the machine falls on all alike.
    """
    with (
        threadpool_limits(1),
        without_display(),
        gym.make("Pendulum-v1", render_mode="rgb_array") as pendulum,
    ):
        rendered = gym.wrappers.AddRenderObservation[Any, Any, Any](pendulum)
        frames = _batch_stepper(env_ids[0])()
        trials = [
            *(_Trial(name, 1, _stepper(gym.make(name)), SINGLE_TARGET) for name in env_ids),
            _Trial("Pendulum-v1, rendered", 1, _stepper(rendered)),
            _Trial("copy of the frame", 1, frames[0].copy),
            *(_Trial(name, BATCH, _batch_stepper(name), BATCH_TARGET) for name in env_ids),
            _Trial("copy of the frames", BATCH, frames.copy),
        ]
        rates = [
            [_calls_per_second(trial.work, seconds / ROUNDS, clock) for trial in trials]
            for _ in range(ROUNDS)
        ]
    return list(map(_Trial.row, trials, zip(*rates, strict=True)))


def _stepper(env: gym.Env[Any, Any]) -> Callable[[], Any]:
    env.reset(seed=0)
    next_action = _random_actions(env.action_space)

    def step() -> Any:
        frame, _, terminated, truncated, _ = env.step(next_action())
        if terminated or truncated:
            env.reset()
        return frame

    return step


def _batch_stepper(env_id: str) -> Callable[[], Any]:
    envs = gym.make_vec(env_id, BATCH)
    envs.reset(seed=0)
    next_action = _random_actions(envs.action_space)
    return lambda: envs.step(next_action())[0]


def _random_actions(space: gym.Space[Any]) -> Callable[[], Any]:
    """Actions drawn beforehand, since `space.sample()` costs a good share of a step."""
    space.seed(0)
    return cycle([space.sample() for _ in range(97)]).__next__


def _calls_per_second(work: Callable[[], Any], seconds: float, clock: Callable[[], float]) -> float:
    started, calls = clock(), 0
    while True:
        for _ in range(1 + calls // 8):  # reading the clock costs more than copying one frame
            work()
            calls += 1
        if (elapsed := clock() - started) >= seconds:
            return calls / elapsed
