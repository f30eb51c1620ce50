"""The compiled loops give what the plain ones do."""

import gymnasium as gym
import numpy as np
import pytest

from ccf_agents import FitSettings, MPCAgent, collect, fit
from plants import observed, simulate
from stand_ins import StandIn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def swing(z, u):
    speed = 0.9 * z[:, 1] - 0.3 * np.sin(z[:, 0]) + 0.3 * u[:, 0]
    return np.c_[z[:, 0] + 0.3 * speed, speed]


@pytest.fixture(scope="module", params=["deep", "lags", "angles"])
def model(request):
    settings = FitSettings(max_steps=60, attempts=1)
    if request.param == "deep":
        rollouts = collect(gym.make("ccf_gym:CCF-Nonlinear-n2d2-v0", obs_type="state"), 400)
        return fit(rollouts, 2, dynamics="nonlinear", settings=settings)
    states, actions = simulate(swing, 2, 1, 20, 20, spread=2)
    seen, periodic = states[..., :1], request.param == "angles"
    if periodic:
        seen = np.dstack([np.cos(seen), np.sin(seen), 0.5 * np.cos(seen + 1)])
    rollouts = observed(seen, actions)
    return fit(
        rollouts, 2, dynamics="nonlinear", view="position", periodic=periodic, settings=settings
    )


class Plain:
    def __init__(self, dynamics):
        self.step, self.linearize = dynamics.step, dynamics.linearize


def test_steps_and_jacobians_agree(model):
    plain, rng = model.planning_dynamics, np.random.default_rng(0)
    spread, compiled = np.sqrt(model.latent_covariance.diagonal()), plain.compiled()
    for batch in (1, 3, 40):
        latents = spread * rng.normal(size=(batch, len(spread))) * rng.choice([1, 15], (batch, 1))
        actions = rng.uniform(-1, 1, (batch, len(model.orders)))
        assert compiled.step(latents, actions) == pytest.approx(plain.step(latents, actions), 1e-9)
        found, expected = (np.dstack(d.linearize(latents, actions)) for d in (compiled, plain))
        assert found == pytest.approx(expected, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("rate", [None, 0.3])
def test_plans_agree(model, rate):
    def plan_of(dynamics):
        parts = model.sensor, model.latent_covariance, None, model.action_bounds, model.angles
        agent = MPCAgent(
            StandIn(dynamics, *parts), rate_limit=rate, samples=0, iterations=20, tolerance=1e-7
        )
        latent, idle = model.sensor.prior_mean, np.zeros(len(model.orders))
        for _ in range(4):
            latent = model.step(latent, idle + 0.5)
        agent.set_goal(model.sensor.observe(model.sensor.prior_mean, idle))
        return agent.predict(model.sensor.observe(latent, idle))[1][0].plan.trajectory[:5]

    dynamics = model.planning_dynamics
    assert plan_of(dynamics) == pytest.approx(plan_of(Plain(dynamics)), abs=5e-3)
