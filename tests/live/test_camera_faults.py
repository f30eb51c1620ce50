"""The agent on a filmed cart, in simulated time."""

import itertools

import numpy as np
import pytest

from ccf_benchmarks.live.rig import Rig
from ccf_benchmarks.live.trials import FAULTS, dimming, trial


@pytest.mark.parametrize("noise", [0, 2])
@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("frozen", "frozen"),
        ("black", "blank"),
        ("half covered", "covered"),
        ("only the cart covered", "covered"),
    ],
)
def test_a_fault_is_named_made_safe_and_recovered_from(cart, fault, status, noise):
    found = trial(cart, Rig(cart.dt, noise=noise), 6, FAULTS[fault], range(3, 30), safe_action=0.1)
    assert set(found.statuses[7 if fault == "frozen" else 3 : 30]) == {status}
    assert found.actions[20:30] == pytest.approx(0.1)
    assert set(found.statuses[30:]) == {"ok"}
    assert found.error < 0.3


def test_a_camera_that_is_black_from_the_start_never_moves_the_plant(cart):
    found = trial(cart, Rig(cart.dt), 2, FAULTS["black"], range(40))
    assert set(found.statuses) == {"blank"}
    assert not found.actions.any()


@pytest.mark.parametrize(
    "light", [dimming, lambda t: 0.7, lambda t: 1 + 0.15 * (t > 3)], ids=["slow", "dim", "sudden"]
)
def test_a_change_of_light_does_not_move_the_cart(cart, light):
    found = trial(cart, Rig(cart.dt), 7, light=light)
    assert (set(found.statuses), found.error) == ({"ok"}, pytest.approx(0, abs=0.4))


@pytest.mark.parametrize("latency", [0.15, 0.175])
def test_latency_is_allowed_for_or_else_noticed(cart, latency):
    told, untold = (trial(cart, Rig(cart.dt, latency), 7, latency=each) for each in (latency, 0))
    assert (set(told.statuses), told.error) == ({"ok"}, pytest.approx(0, abs=0.3))
    assert untold.error > 3
    assert np.mean(np.array(untold.statuses[-60:]) == "ok") < 0.1


def test_a_passing_hand_does_not_leave_a_tinted_scene_covered(cart):
    steps = itertools.count()

    def tinted(picture, _):
        step = next(steps)
        picture[..., 2] = np.minimum(picture[..., 2] + 0.33 * min(step, 40), 255)
        return FAULTS["half covered"](picture, _) if step == 150 else picture

    statuses = trial(cart, Rig(cart.dt), 9, tinted, range(180)).statuses
    assert statuses[149:152] == ["unfamiliar", "covered", "unfamiliar"]
