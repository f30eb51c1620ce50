import numpy as np
import pytest

from ccf_agents.core.dynamics import latent_space
from ccf_agents.core.equilibria import rest, settle
from ccf_agents.core.spaces import LatentSpace, wrap
from stand_ins import AngleOnly, SwingDynamics, linear

PLANE, ONES = LatentSpace.lines(2), np.ones(2)


@pytest.mark.parametrize("action", [0.5, 3000.0])
def test_a_linear_plant_rests_where_algebra_says_however_far_that_is(action):
    plant, action = linear([[0.9, 0.3], [-0.2, 0.7]], [[0.0], [1.0]], 0.1), np.array([action])
    expected = np.linalg.solve(np.eye(2) - plant.A, plant.B @ action + plant.offset)
    np.testing.assert_allclose(rest(plant, PLANE, ONES, action, ONES), expected, rtol=1e-10)


@pytest.mark.parametrize(("leak", "push"), [(0.0, 0.0), (1e-6, 1e-4)])
def test_an_integrator_stays_where_it_starts(leak, push):
    plant = linear(np.diag([1 - leak, 0.5]), [[push], [1.0]])
    found = rest(plant, PLANE, np.array([3.0, 0.0]), np.ones(1), ONES)
    np.testing.assert_allclose(found, [3, 2], atol=1e-9)


def test_a_plant_that_drifts_has_no_rest_and_settles_where_it_can():
    given = linear(np.diag([1.0, 0.5]), [[1.0], [1.0]]), PLANE, np.zeros(2), np.ones(1), ONES
    assert rest(*given) is None
    np.testing.assert_allclose(settle(*given), [0, 2], atol=1e-9)


def test_a_pendulum_rests_where_gravity_balances_the_torque():
    plant, torque = SwingDynamics(), np.ones(1)
    space = latent_space(plant, True, ONES, torque)
    found = rest(plant, space, (AngleOnly.TURN + 3) * ONES, torque, ONES)
    expected = AngleOnly.TURN + np.pi + np.arcsin(plant.PUSH / plant.PULL)
    np.testing.assert_allclose(wrap(found - expected), 0, atol=1e-9)
