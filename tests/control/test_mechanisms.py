"""The agent on the suite's mechanisms, with their true equations and noisy joint positions."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from ccf_agents import MPCAgent
from ccf_agents.core.dynamics import Sensor
from ccf_agents.core.spaces import wrap
from ccf_agents.model.units import in_units
from ccf_benchmarks.true_mechanism import as_mechanism, per_step
from stand_ins import StandIn

NOISE = 0.003
UNSEEN = 1e6  # A reading that stands for a part which the encoder cannot see.


class Encoder(StandIn):
    def encode(self, observations):
        return np.where(observations == UNSEEN, np.nan, observations)

    def inspect(self, observations):
        return self.encode(observations), np.zeros(len(observations))


class Camera(Encoder):
    """The same readings as pictures, of one row."""

    @property
    def observation_shape(self):
        return (1, len(self.sensor.C), 1)

    def inspect(self, observations, gains=None):
        return super().inspect(observations[:, 0, :, 0])


class Rig:
    """Its `latent` is the true state, with speeds per step. `limits` are by joint."""

    def __init__(self, name, start, limits=None, kind=Encoder, **options):
        env = gym.make(f"ccf_gym:CCF-{name}-v0", obs_type="state", **options).unwrapped
        self.system, self.task, self.units = env.system, env.task, per_step(env.system)
        self.latent, self.rng = np.array(start, dtype=float), np.random.default_rng(0)
        size, seen, joints, inputs = (
            getattr(env.system, each) for each in ("size", "positions", "joints", "inputs")
        )
        angles = np.isin(np.arange(size), np.flatnonzero(env.system.hinges))
        spread, bounds = env.task.spread * self.units, np.outer([-np.inf, np.inf], np.ones(seen))
        for joint, pair in (limits or {}).items():
            bounds[:, joint] = pair
        pushes = (np.eye(joints, size) / 2 + np.eye(joints, size, seen)) * 2e-3
        sensor = Sensor(
            np.eye(seen, size),
            np.zeros((seen, inputs)),
            np.zeros(seen),
            NOISE**2 * np.eye(seen),
            pushes.T @ pushes,
            np.zeros(size),
            2 * np.diag(spread**2),
            angles[:seen],
            limits=bounds,
        )
        dynamics = in_units(as_mechanism(env.system), *np.outer([0, 1], np.ones(size + inputs)))
        one = np.ones(inputs)
        self.model = kind(dynamics, sensor, np.diag(spread**2), self.cost, (-one, one), angles)
        self.memory, self.statuses, self.errors, self.actions = None, Counter(), [], []

    def cost(self, latent, action):
        return 1 - self.task.reward(latent / self.units, action)

    def read(self):
        sensor = self.model.sensor
        return sensor.space.wrap(
            sensor.C @ self.latent + NOISE * self.rng.normal(size=len(sensor.C))
        )

    def run(self, agent, steps, spoil=lambda reading: reading):
        """The true latents."""
        path = []
        for _ in range(steps):
            obs = np.reshape(spoil(self.read()), self.model.observation_shape)
            action, self.memory = agent.predict(obs, self.memory)
            self.statuses[self.memory[0].status] += 1
            error = self.memory[0].latent - self.latent
            self.errors.append(np.abs(np.where(self.model.angles, wrap(error), error)))
            self.actions.append(action)
            self.latent = self.system.step(self.latent / self.units, action) * self.units
            path.append(self.latent)
        return np.array(path)


HANGING, UPRIGHT = [0, np.pi, 0, 0], [0, 0, 0, 0]


@pytest.fixture
def balancing():
    rig = Rig("CartPole", UPRIGHT)
    agent = MPCAgent(rig.model)
    rig.run(agent, 20)
    return rig, agent


@pytest.mark.parametrize("name", ["CartPole", "Acrobot", "Arm"])
def test_the_compiled_equations_are_the_plain_ones_and_conserve_energy(name):
    undamped = {"cart_damping": 0, "pole_damping": 0} if name == "CartPole" else {"damping": 0}
    rig = Rig(name, [], **undamped)
    plain, rng = rig.model.planning_dynamics, np.random.default_rng(0)
    latents = rng.uniform(-1, 1, (20, rig.system.size)) * rig.task.spread * rig.units
    actions, compiled = rng.uniform(-1, 1, (20, rig.system.inputs)), plain.compiled()
    assert compiled.step(latents, actions) == pytest.approx(plain.step(latents, actions))
    found, expected = (np.dstack(each.linearize(latents, actions)) for each in (compiled, plain))
    assert found == pytest.approx(expected, abs=1e-4)
    before, after = compiled.energy(latents), compiled.energy(compiled.step(latents, 0 * actions))
    assert after == pytest.approx(before, abs=1e-3 * np.ptp(before))


def test_a_pole_is_swung_up_within_the_limits_and_without_an_alarm():
    rig = Rig("CartPole", HANGING, limits={0: (-0.6, 0.6)})
    path = rig.run(MPCAgent(rig.model), 120)
    assert np.abs(wrap(path[-25:, 1])).max() < 0.05
    assert np.abs(path[:, 0]).max() < 0.65
    assert set(rig.statuses) == {"ok"}


def test_an_acrobot_is_swung_up_caught_and_held():
    rig = Rig("Acrobot", [2.5, 1.0, 0, 0])
    path = rig.run(MPCAgent(rig.model), 200)
    assert rig.cost(path[-40:], np.zeros((40, 1))).max() < 0.05
    assert set(rig.statuses) == {"ok"}


def test_a_reward_for_a_pose_that_cannot_be_held_is_earned_in_passing():
    def raised(latent, action):
        return -np.exp(100 * (np.cos(latent[..., 0] - 0.5) - 1))

    rig = Rig("Arm", [-np.pi / 2, 0, 0, 0], links=1, gravity=9.81, torque=0.15, damping=0.002)
    assert raised(rig.run(MPCAgent(rig.model, raised), 130), None).min() < -0.8


def test_a_goal_is_swung_up_to_within_a_rate_limit():
    rig = Rig("CartPole", HANGING)
    agent = MPCAgent(rig.model, rate_limit=0.4)
    agent.set_goal([0.5, 2 * np.pi])
    assert wrap(rig.run(agent, 170)[-1]) == pytest.approx([0.5, 0, 0, 0], abs=0.05)
    assert np.abs(np.diff(rig.actions, axis=0)).max() < 0.4 + 1e-6


@pytest.mark.parametrize("side", [-1, 1])
def test_an_arm_bends_its_elbow_the_way_that_its_stop_allows(side):
    """The target needs a right angle, and the arm starts with the wrong one nearly reached."""
    stops = sorted([-side * 1.0, side * 2.8])
    rig = Rig("Arm", [side * np.pi / 2, -side * 0.9, 0.5, side * 0.5, 0, 0], limits={1: stops})
    path = rig.run(MPCAgent(rig.model), 60)
    assert path[-1, :2] == pytest.approx([0, side * np.pi / 2], abs=0.08)
    assert (side * path[:, 1]).min() > -1.05


def test_a_target_that_is_hidden_is_remembered_and_one_that_moves_is_followed():
    rig = Rig("Arm", [0, 1, -0.5, 0.4, 0, 0])
    agent, idle = MPCAgent(rig.model), np.zeros(2)
    rig.run(agent, 2)
    rig.run(agent, 45, lambda reading: np.append(reading[:2], [UNSEEN, UNSEEN]))
    assert rig.cost(rig.latent, idle) < 0.01
    rig.latent[2:4] = 0.1, -0.7
    assert rig.cost(rig.run(agent, 55)[-1], idle) < 0.01
    assert set(rig.statuses) == {"ok"}


def test_a_goal_is_held_although_the_model_misjudges_the_load_there():
    options = {"links": 1, "gravity": 9.81, "torque": 3.0}
    rig, lighter = (Rig("Arm", [-np.pi / 2, 0, 0, 0], mass=mass, **options) for mass in (0.6, 0.5))
    agent = MPCAgent(lighter.model)
    agent.set_goal([0.0, UNSEEN, UNSEEN])
    assert np.abs(rig.run(agent, 60)[-15:, 0]).max() < 3 * NOISE


def test_the_speeds_are_known_from_the_second_frame():
    rig = Rig("CartPole", [0.2, 3.0, 0.05, 0.4])
    rig.run(MPCAgent(rig.model), 3)
    assert np.max(rig.errors[1:]) < 5 * NOISE


def test_a_joint_that_is_not_seen_is_estimated_from_the_other(balancing):
    rig, agent = balancing
    path = rig.run(agent, 25, lambda reading: [UNSEEN, reading[1]])
    assert np.abs(path[:, 1]).max() < 0.05
    assert np.max(rig.errors[-25:]) < 0.03
    assert set(rig.statuses) == {"ok"}


def test_wild_readings_are_ignored(balancing):
    rig, agent = balancing
    for miss in 2.0, -1.0, 0.0, 0.3, 0.0:
        rig.run(agent, 1, lambda reading, miss=miss: reading + np.array([0, miss]))
    assert np.max(rig.errors[-5:]) < 4 * NOISE
    assert set(rig.statuses) == {"ok"}


@pytest.mark.parametrize("knock", [0.005, 0.02, 0.05])
def test_a_knock_is_believed_within_a_few_frames(balancing, knock):
    rig, agent = balancing
    rig.latent[3] += knock
    path = rig.run(agent, 60)
    assert np.max(rig.errors[-50:]) < 4 * NOISE
    assert np.abs(path[-10:, 1]).max() < 0.1


def test_with_nothing_in_sight_the_safe_action_is_taken_until_there_is(balancing):
    rig, agent = balancing
    rig.run(agent, 16, lambda reading: [UNSEEN, UNSEEN])
    assert (rig.statuses["bad_frame"], rig.memory[0].safe, rig.actions[-1]) == (16, True, 0)
    rig.run(agent, 2)
    assert (rig.memory[0].status, rig.memory[0].safe) == ("ok", False)


def test_a_cart_that_leaves_the_picture_is_steered_back():
    rig = Rig("CartPole", [0.1, np.pi, 0.14, 0], limits={0: (-0.45, 0.45)}, kind=Camera)
    agent = MPCAgent(rig.model)
    agent.set_goal(np.reshape([0, np.pi], (1, 2, 1)))
    for _ in range(40):
        rig.run(agent, 1, lambda reading: reading if reading[0] < 0.5 else [UNSEEN, UNSEEN])
        assert not rig.memory[0].safe
    assert rig.statuses["bad_frame"] > agent.settings.patience
    assert rig.latent[0] < 0.45


def test_a_stuck_sensor_is_noticed():
    rig = Rig("CartPole", HANGING)
    agent = MPCAgent(rig.model)
    rig.run(agent, 5)
    stuck = rig.read()
    rig.run(agent, 20, lambda reading: stuck)
    assert (rig.memory[0].status, rig.memory[0].safe) == ("frozen", True)


def test_a_model_of_another_plant_is_noticed():
    rig = Rig("CartPole", HANGING, force=30.0, length=0.4)
    rig.run(MPCAgent(Rig("CartPole", []).model), 40)
    assert rig.statuses["ok"] < 30


def test_a_batch_acts_as_its_members_do_alone():
    rigs = [Rig("Arm", [0, 1, x, 0.4, 0, 0]) for x in (-0.5, 0.6)]
    agent, memory, frames = MPCAgent(rigs[0].model), None, []
    for rig in rigs:
        frames.append([])
        rig.run(agent, 4, lambda reading: frames[-1].append(reading) or reading)
    for step, batch in enumerate(np.swapaxes(frames, 0, 1)):
        actions, memory = agent.predict(batch, memory)
        assert (actions == [rig.actions[step] for rig in rigs]).all()


def test_late_frames_are_allowed_for():
    rig, queue = Rig("CartPole", [0, 0.1, 0, 0]), []

    def late(reading):
        queue.append(reading)
        return queue[max(len(queue) - 3, 0)]

    path = rig.run(MPCAgent(rig.model, latency=2), 80, late)
    assert np.abs(path[-20:, 1]).max() < 0.05


@pytest.mark.parametrize(("name", "inputs"), [("CartPole", 1), ("Arm", 2)])
def test_the_loop_has_margins(name, inputs):
    margins = MPCAgent(Rig(name, []).model).margins()
    assert len(margins) == inputs
    assert all(each.gain_up > 1 > each.gain_down and each.phase > 0 for each in margins)
