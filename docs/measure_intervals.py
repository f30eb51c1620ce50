"""Count how often the report's 95% intervals hold the truth: the table in report.md."""

import warnings

import gymnasium as gym
import numpy as np

from ccf_agents import FitSettings, collect, fit, modes
from ccf_agents.model.linearization import Mode
from ccf_agents.report.tracks import follow
from ccf_agents.report.uncertainty import margins

RUNS, STEPS = 16, 1000
CASES = {
    "spring, state, process noise": ("MassSpring", {"obs_type": "state", "process_noise": 0.3}),
    "n2d2, 32x32 pictures": ("Linear-n2d2", {"image_size": 32}),
    "spring, 24x24 positions, camera noise": (
        "MassSpring",
        {"view": "position", "image_size": 24, "camera_noise": 0.03},
    ),
}


def covered(name: str, options: dict, seed: int) -> list[tuple[bool, float]]:
    """For each mode, whether its frequency and its damping (NaN if it is real) are covered."""
    env = gym.make(f"ccf_gym:CCF-{name}-v0", system_seed=seed, **options)
    rollouts, view = collect(env, STEPS, seed), options.get("view", "state")
    model = fit(rollouts, 2, view=view, settings=FitSettings(max_steps=0, delay=0))
    widths = margins(follow(model, rollouts, model.provenance.unseen(rollouts)))
    poles, rows = np.linalg.eigvals(env.unwrapped.system.A), []
    for mode, width in zip(modes(model), widths, strict=True):
        true = Mode.of(poles[np.abs(poles - mode.pole).argmin()], model.dt)
        frequency, damping = np.abs(np.subtract(true[1:], mode[1:])) <= width
        rows.append((frequency, damping if mode.pole.imag else np.nan))
    return rows


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for title, case in CASES.items():
        hits = np.array([row for seed in range(RUNS) for row in covered(*case, seed)], dtype=float)
        counts = (f"{np.nansum(column):.0f} of {np.isfinite(column).sum()}" for column in hits.T)
        print("|", " | ".join([title, *counts]), "|", flush=True)
