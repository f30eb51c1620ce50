"""Margins, against python-control and against the agent itself."""

import control
import numpy as np
import pytest

from ccf_agents.control import MPCAgent, QuadraticCost
from stand_ins import linear, pendulum_model, spring, stand_in


def agent_for(kind):
    if kind == "unstable":
        plant = linear([[1.05, 0.1], [0.3, 1.05]], [[0.01], [0.2]])
        model = stand_in(
            plant, np.eye(2), 1, C=np.eye(1, 2), noise=0.01, process_noise=1e-4 * np.eye(2)
        )
    elif kind == "two inputs":
        plant = linear([[0.9, 0.3], [-0.2, 1.0]], [[1.0, 0.4], [-0.3, 0.8]])
        model = stand_in(plant, np.eye(2), 2, noise=0.01, process_noise=1e-4 * np.eye(2))
    else:
        model = spring(C=np.eye(1, 2), noise=0.01, process_noise=1e-4 * np.eye(2))
    agent = MPCAgent(model, latency=2 * (kind == "late"), safe_when=())
    agent.set_goal(np.zeros(len(model.sensor.C)))
    return agent


def grows(agent, gain):
    """Whether a small motion does, when the first input's effect is multiplied."""
    model, state, sizes = agent.model, None, []
    gains = np.append(gain, np.ones(len(model.action_bounds[0]) - 1))
    latents = [np.zeros(2)] * 3
    for step in range(700):
        seen = model.sensor.C @ latents[-1 - round(agent.settings.latency)]
        action, state = agent.predict(seen, state)
        latents.append(
            model.planning_dynamics.step(latents[-1], gains * action + 1e-6 * (step == 300))
        )
        sizes.append(np.abs(latents[-1]).max())
    return max(sizes[-50:]) > max(sizes[300:350])


KINDS = ["spring", "late", "unstable", "two inputs"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_agent_goes_unstable_at_its_gain_margins(kind):
    agent = agent_for(kind)
    margins = agent.margins()[0]
    assert not grows(agent, 0.95 * margins.gain_up)
    assert grows(agent, 1.05 * margins.gain_up)
    if kind == "unstable":
        assert not grows(agent, 1.05 * margins.gain_down)
        assert grows(agent, 0.95 * margins.gain_down)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_python_control_finds_the_same_margins(kind):
    margins = agent_for(kind).margins()[0]
    loop = control.ss(*margins.loop, 1)
    response = control.frd(loop, np.linspace(1e-3, np.pi - 1e-4, 3000))
    gains, phases, _, _, crossovers, _ = control.stability_margins(response, returnall=True)
    if (at_nyquist := loop(-1).real) < 0:
        gains = np.append(gains, -1 / at_nyquist)
    assert margins.gain_up == pytest.approx(gains[gains > 1].min(), rel=1e-3)
    assert margins.gain_down == pytest.approx(gains[gains < 1].max(initial=0), abs=1e-3)
    assert margins.phase == pytest.approx(np.abs(phases).min(), abs=0.05)
    assert margins.crossover == pytest.approx(crossovers[np.abs(phases).argmin()], rel=1e-3)
    assert margins.delay == pytest.approx((np.radians(phases % 360) / crossovers).min(), rel=1e-3)


def test_with_an_exact_sensor_the_loop_is_that_of_the_regulator():
    model = spring(process_noise=np.eye(2))
    A, B = model.planning_dynamics.A, model.planning_dynamics.B
    K = control.dlqr(A, B, np.eye(2), 0.5)[0]
    (margins,) = MPCAgent(model, QuadraticCost(np.eye(2), 0.5)).margins()
    points = np.exp(1j * np.linspace(0.1, 3, 7))
    expected = control.ss(A, B, K, 0, 1)(points)
    assert control.ss(*margins.loop, 1)(points) == pytest.approx(expected, rel=1e-5)


def test_a_pendulum_held_upright_needs_a_least_gain():
    (margins,) = MPCAgent(pendulum_model(), samples=0).margins()
    assert 0.1 < margins.gain_down < 1 < margins.gain_up
