"""`learn` on tasks whose rewards are sparse, or say only that an episode has ended."""

import gymnasium as gym
import numpy as np
import pytest

from ccf_agents import FitWarning, MPCAgent, WorldModel, learn
from machines import Machine, pendulum, shaken, wrap

TOP = 0.2  # Radians from upright, within which a step is rewarded.


def sparse_pendulum(**keywords):
    def reward(q, v, u):
        return float(abs(wrap(q[0])) < TOP)

    def sensor(q, v):
        return np.cos(q[0] + 1), np.sin(q[0] + 1)

    return Machine(pendulum, (np.pi,), sensor, reward, noise=0.005, **keywords)


def rewards_of(env, agent, steps, seed):
    obs, memory, rewards = env.reset(seed=seed)[0], None, []
    for _ in range(steps):
        action, memory = agent.predict(obs, memory)
        obs, reward, ended, *_ = env.step(action)
        rewards.append(reward)
        if ended:
            break
    return np.array(rewards)


@pytest.fixture(scope="module")
def swung():
    return learn(sparse_pendulum(), steps=1000, seed=100)


def test_a_reward_that_random_inputs_never_meet_is_sought_and_then_held(swung):
    assert not swung.rollouts.rewards[:500].any()
    assert "in search of new poses" in " ".join(str(swung).split())
    assert swung.transitions == 1000
    assert rewards_of(sparse_pendulum(), swung.agent, 150, seed=1)[-50:].all()


def test_the_learned_reward_is_as_narrow_as_the_true_one_but_its_cost_slopes_everywhere(swung):
    angles = np.linspace(-3, 3, 601)
    latents, idle = np.column_stack([wrap(angles + 1), 0 * angles]), np.zeros((len(angles), 1))
    rewards, costs = swung.model.reward(latents, idle), swung.model.cost(latents, idle)
    lowest = costs.argmin()
    assert abs(angles[lowest]) < TOP / 2
    assert rewards[lowest] == pytest.approx(1, abs=0.05)
    assert rewards[np.abs(angles) > 1.5 * TOP] == pytest.approx(0, abs=0.05)
    assert (np.diff(costs[:lowest]) < 0).all()
    assert (np.diff(costs[lowest:]) > 0).all()


def test_a_place_is_saved_with_the_model(swung, tmp_path):
    swung.model.save(tmp_path / "model")
    obs, loaded = sparse_pendulum().reset(seed=2)[0], WorldModel.load(tmp_path / "model")
    np.testing.assert_allclose(MPCAgent(loaded).predict(obs)[0], swung.agent.predict(obs)[0])


def test_a_few_rewarded_steps_are_enough_to_find_the_place():
    rollouts = shaken(sparse_pendulum(spread=np.pi), steps=500, episode_steps=25, seed=100)
    assert 0 < rollouts.rewards.sum() < 25
    model, angles = learn(rollouts).model, np.linspace(-3, 3, 601)
    latents = np.column_stack([wrap(angles + 1), 0 * angles])
    assert abs(angles[model.cost(latents, np.zeros((len(angles), 1))).argmin()]) < TOP / 2


class Ending(gym.Wrapper):
    """The top ends the episode and pays 100. Until then, doing nothing earns the most."""

    def step(self, action):
        obs = self.env.step(action)[0]
        ended = bool(abs(wrap(self.env.state[0])) < 4 * TOP)
        return obs, 100 * ended - 0.1 * action[0] ** 2, ended, False, {}


def test_an_ending_is_found_and_reached_though_every_push_has_a_price():
    learned = learn(env := Ending(sparse_pendulum()), steps=900, seed=100)
    assert rewards_of(env, learned.agent, 120, seed=1).sum() > 90


def test_a_plant_that_no_model_fits_gets_no_rounds():
    env = sparse_pendulum(spread=np.pi)
    env.noise = 30.0
    with pytest.warns(FitWarning, match="should not be trusted"):
        learned = learn(env, steps=600, seed=100)
    assert learned.transitions == 600
    assert "under its own controller" not in " ".join(str(learned).split())
