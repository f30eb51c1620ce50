"""Logs of sensors: their units, their operating points, and any number of them."""

import numpy as np
import pytest
from scipy.signal import lfilter

from ccf_agents import MPCAgent, fit, to_state_space
from plants import observed


def tank(gains, rest, delay=0):
    """A level of 7 at the `rest` inputs, with a pole at 0.8 and these steady gains."""
    rng = np.random.default_rng(1)
    swing = rng.uniform(-3, 3, (600, len(gains)))
    level = 7 + lfilter([0] * (delay + 1) + [0.2], [1, -0.8], np.append(swing @ gains, 0))
    return observed([level + 0.005 * rng.normal(size=601)], [rest + swing], dt=2.0)


@pytest.mark.parametrize("order", [1, 2])
def test_a_signal_keeps_its_units_at_every_order(order):
    model = fit(tank([1.5], 0), order, view="position")
    assert model.encode([[7.0], [9.0]])[:, 0] == pytest.approx([7, 9])
    assert model.simulate([[7.0]] * 3, [0, 0] + [2] * 60)[-1] == pytest.approx([10], abs=0.02)
    assert float(to_state_space(model).dcgain()) == pytest.approx(1.5, rel=0.01)


def test_a_steps_error_on_held_out_data_is_the_noise_that_drives_the_plant():
    rng = np.random.default_rng(2)
    inputs, noise = rng.uniform(-3, 3, (4000, 1)), 4 * rng.normal(size=4000)
    level = lfilter([0, 1], [1, -0.8], np.append(30 * inputs[:, 0] + noise, 0))
    model = fit(observed([level], [inputs]), 1, view="position")
    assert model.sensor.step_error == pytest.approx([4], rel=0.1)


@pytest.mark.parametrize("gains", [[1.5, -0.4], [0.3, 1.0, -2.0]])
def test_several_inputs_may_share_one_sensor(gains):
    plant = to_state_space(fit(tank(gains, 10), 1, view="position"))
    np.testing.assert_allclose(plant.dcgain(), [gains], atol=0.01)


def test_a_delayed_plant_stays_at_its_operating_point():
    model = fit(tank([1.5], 30, delay=4), 1, view="position")
    assert model.delay == 4
    assert model.simulate([[7.0]] * 2, [30] * 20) == pytest.approx(7, abs=0.05)
    agent, memory, waiting, levels = MPCAgent(model), None, [30] * 4, [7.0]
    agent.set_goal([7.0])
    for _ in range(30):
        action, memory = agent.predict(levels[-1:], state=memory)
        waiting.append(action[0])
        levels.append(7 + 0.8 * (levels[-1] - 7) + 0.3 * (waiting.pop(0) - 30))
    assert levels == pytest.approx([7] * 31, abs=0.05)
