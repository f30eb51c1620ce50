"""What the agent says of its loop, and does about it."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from ccf_agents.control import MPCAgent, Status
from stand_ins import linear, spring, stand_in

pytestmark = pytest.mark.filterwarnings("ignore:the status has been")


def loop(agent, steps, see=lambda step, latents: latents[-1], plant=None, start=(1.0, 0.0)):
    plant, latents, memories, state = (
        plant or agent.model.planning_dynamics,
        [np.array(start)],
        [],
        None,
    )
    for step in range(steps):
        action, state = agent.predict(see(step, latents), state)
        latents.append(plant.step(latents[-1], action))
        memories += state
    statuses = [str(memory.status) for memory in memories]
    return statuses, np.array([memory.action[0] for memory in memories]), np.array(latents)


def frozen(first, end):
    return lambda step, latents: latents[first - 1 if first <= step < end else -1]


def test_a_frozen_sensor_ramps_the_input_to_the_safe_one_and_control_returns_with_it():
    agent = MPCAgent(spring(), safe_action=0.2, safe_ramp=5)
    statuses, actions, latents = loop(agent, 50, frozen(1, 20))
    noticed = statuses.index("frozen")
    assert noticed <= 3
    assert statuses[noticed:] == ["frozen"] * (20 - noticed) + ["ok"] * 30
    ramp = np.linspace(actions[noticed - 1], 0.2, 6)
    assert actions[noticed - 1 : noticed + 5] == pytest.approx(ramp, abs=1e-6)
    assert actions[noticed + 5 : 20] == pytest.approx(0.2)
    assert np.abs(latents[-1]).max() < 1e-3


def test_a_long_fault_warns_once():
    with pytest.warns(UserWarning, match="status has been frozen") as caught:
        loop(MPCAgent(spring()), 60, frozen(1, 60))
    assert len(caught) == 1


def test_the_ramp_keeps_the_rate_limit_and_may_leave_the_bounds():
    agent = MPCAgent(spring(), safe_action=-1.5, safe_ramp=1, rate_limit=0.25)
    _, actions, _ = loop(agent, 15, frozen(1, 15))
    assert np.abs(np.diff(actions)).max() <= 0.25 + 1e-6
    assert actions[-1] == -1.5


def test_a_status_need_not_take_the_controls():
    statuses, actions, _ = loop(MPCAgent(spring(), safe_when=()), 30, frozen(1, 30))
    assert (statuses[-1], abs(actions[-1])) == ("frozen", 1)


def test_missing_frames_are_bridged_until_patience_ends():
    def gappy(step, latents):
        return latents[-1] * (np.nan if 10 <= step < 25 else 1)

    agent = MPCAgent(spring(), patience=3, safe_ramp=2)
    agent.set_goal([1.0, 0.0])
    statuses, actions, latents = loop(agent, 50, gappy)
    assert statuses == ["ok"] * 10 + ["bad_frame"] * 15 + ["ok"] * 25
    assert actions[10:16] == pytest.approx([0.3, 0.3, 0.3, 0.15, 0, 0], abs=0.02)
    assert latents[-1] == pytest.approx([1, 0], abs=0.01)


def test_noise_on_a_plant_that_ignores_its_input_is_no_answer():
    rng = np.random.default_rng(0)
    statuses, _, _ = loop(MPCAgent(spring(noise=0.01)), 30, lambda *_: rng.normal([1, 0], 0.01))
    assert set(statuses[10:]) == {"frozen"}


@pytest.mark.parametrize("pole", [0.9, 1.0, 1.3])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_plant_at_rest_is_no_fault(pole, noise):
    agent = MPCAgent(stand_in(linear([[pole]], [[0.5]]), np.eye(1), 1, noise=noise))
    agent.set_goal([0.5])
    rng = np.random.default_rng(0)

    def see(step, latents):
        return rng.normal(latents[-1], noise).round(6)

    assert set(loop(agent, 400, see, start=[0.0])[0]) == {"ok"}


def test_a_load_that_grows_slowly_is_no_frozen_picture():
    agent, rng, state = MPCAgent(spring(noise=0.01)), np.random.default_rng(0), None
    agent.set_goal(latent := np.zeros(2))
    for load in np.linspace(0, 0.6, 1000):
        action, state = agent.predict(rng.normal(latent, 0.01), state)
        latent = agent.model.planning_dynamics.step(latent, action + load)
    assert (agent.counts, action[0]) == ({"ok": 1000}, pytest.approx(-0.6, abs=0.05))


def late(steps):
    return lambda step, latents: latents[max(len(latents) - 1 - steps, 0)]


def test_latency_makes_the_loop_oscillate_unless_it_is_given():
    rest = (0.0, 0.0)
    told, untold = (MPCAgent(spring(noise=0.01), latency=each) for each in (2, 0))
    for agent in (told, untold):
        agent.set_goal([0.5, 0.0])
    statuses, _, latents = loop(told, 60, late(2), start=rest)
    assert set(statuses) == {"ok"}
    prompt = MPCAgent(spring(noise=0.01))
    prompt.set_goal([0.5, 0.0])
    assert latents == pytest.approx(loop(prompt, 60, start=rest)[2], abs=1e-4)
    assert set(loop(untold, 60, late(2), start=rest)[0][40:]) == {"oscillating"}


class Rattled:
    def __init__(self):
        self.true, self.rng = spring().planning_dynamics, np.random.default_rng(0)

    def step(self, latent, action):
        return self.true.step(latent, action) + 0.5 * self.rng.normal(size=2)


def test_a_plant_that_is_not_the_models_is_a_mismatch():
    statuses, _, _ = loop(MPCAgent(spring(noise=0.01)), 30, plant=Rattled())
    assert "mismatch" in statuses[:10]
    assert "ok" not in statuses[10:]


def test_misses_no_larger_than_on_held_out_data_raise_no_alarm():
    model = spring(noise=0.01)
    model = replace(model, sensor=replace(model.sensor, step_error=0.5))
    assert set(loop(MPCAgent(model), 30, plant=Rattled())[0]) == {"ok"}


def test_a_limit_that_cannot_be_kept_is_announced_before_it_is_broken():
    agent = MPCAgent(spring(), latent_bounds=(-np.inf, [1.0, np.inf]), action_bounds=(-0.1, 0.1))
    statuses, _, latents = loop(agent, 40, start=(0.0, 2.0))
    assert statuses[0] == "limit_ahead"
    assert [status == "limit_broken" for status in statuses] == list(latents[:-1, 0] > 1.02)
    assert "limit_broken" in statuses
    assert statuses[-1] == "ok"


def test_the_memory_of_a_long_run_does_not_grow():
    agent, state, sizes = MPCAgent(spring(), latency=3), None, []
    for _ in range(300):
        _, state = agent.predict(np.ones(2), state)
        sizes.append(len(pickle.dumps(state)))
    assert state[0].status is Status.FROZEN
    assert sizes[-1] < 1.05 * sizes[30]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"latency": -1}, "latency must be a number from 0"),
        ({"latency": 1000}, "seconds, not milliseconds"),
        ({"safe_action": [0, 0]}, "safe_action takes one number or 1"),
        ({"safe_action": np.nan}, "safe_action must be finite"),
        ({"safe_when": "frozen"}, "safe_when must list some of"),
        ({"safe_when": ["ok"]}, "safe_when must list some of"),
        ({"safe_ramp": 0}, "safe_ramp must be a whole number"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        MPCAgent(spring(), **settings)


def test_a_count_that_friction_holds_for_a_moment_is_no_fault():
    agent, state, level = MPCAgent(stand_in(linear([[0.9]], [[0.1]]), np.eye(1), 1)), None, 0.0
    agent.set_goal([0.05])
    for _ in range(60):
        (force,), state = agent.predict([round(level, 3)], state)
        level += 0.1 * np.sign(force - level) * max(abs(force - level) - 0.1, 0)
    assert (agent.counts["frozen"], level) == (0, pytest.approx(0.05, abs=0.005))


@pytest.mark.parametrize("dropped", [range(1, 100, 3), range(10, 100, 10)])
def test_missing_frames_do_not_hide_a_frozen_sensor(dropped):
    def see(step, _):
        return np.array([np.nan if step in dropped else 1.0, 0.0])

    statuses, actions, _ = loop(MPCAgent(spring()), 100, see)
    assert set(statuses[10:]) == {"frozen", "bad_frame"}
    assert not actions[20:].any()


def motor(noise=0.003):
    return MPCAgent(stand_in(linear([[1.0]], [[0.1]]), np.eye(1), 1, noise=noise))


def test_a_plant_that_was_held_is_tried_again_for_a_new_goal():
    agent, state, position = motor(), None, 0.0
    agent.set_goal([0.5])
    for _ in range(30):
        _, state = agent.predict([position], state)
    assert state[0].status == "frozen"
    agent.set_goal([0.4])
    for _ in range(30):
        action, state = agent.predict([position], state)
        position += 0.1 * action[0]
    assert position == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("stuck", [False, True])
def test_winding_through_a_dead_band_is_no_fault_but_winding_up_is(stuck):
    agent, state, position, largest = motor(), None, 0.5, 0
    agent.set_goal([0.504])
    for _ in range(3000):
        (force,), state = agent.predict([round(position, 2)], state)
        position += 0.1 * np.sign(force) * max(abs(force) - 0.25, 0) * (not stuck)
        largest = max(largest, abs(force))
    assert (agent.counts["frozen"] > 0, largest < 0.8) == (stuck, True)


@pytest.mark.parametrize("safe", [0.6, -2.0])
def test_the_rate_limit_holds_on_leaving_the_safe_action(safe):
    _, actions, latents = loop(MPCAgent(spring(), safe_action=safe, rate_limit=0.25), 60)
    assert np.abs(np.diff(actions, prepend=safe)).max() <= 0.25 + 1e-6
    assert np.abs(latents[-1]).max() < 0.01
