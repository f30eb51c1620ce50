"""From pictures to the true dynamics and to control."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from ccf_agents import FitSettings, FitWarning, MPCAgent, Rollouts, collect, fit
from ccf_benchmarks.scoring import cost_ratio, score_model

CLOSED_FORM = FitSettings(max_steps=0)


def test_pixels_to_control(env, model):
    scores = score_model(env, model, 10, seed=1000)
    assert scores.mcc > 0.999
    assert scores.smallest_canonical_correlation > 0.99
    assert scores.coefficient_error < 0.02
    assert cost_ratio(env, MPCAgent(model), 5, seed=1000) < 1.03


def test_a_foreign_picture_without_a_channel_axis():
    env = gym.make("foreign_env:Foreign-v0")
    model = fit(collect(env, 1000), order=2)
    assert score_model(env, model, 10, seed=1000).mcc > 0.995
    frame = env.reset(seed=3)[0]
    np.testing.assert_array_equal(model.encode(frame[None, ..., 0]), model.encode(frame[None]))
    agent = MPCAgent(model)
    np.testing.assert_array_equal(agent.predict(frame[..., 0])[0], agent.predict(frame)[0])


def test_true_states_change_nothing(rollouts, model):
    blind = fit(replace(rollouts, states=None), order=2, seed=0)
    np.testing.assert_array_equal(blind.A, model.A)
    frames = rollouts.observations[:20]
    np.testing.assert_array_equal(blind.encode(frames), model.encode(frames))


def test_step_simulate_and_reward_agree_with_a_fresh_episode(env, model):
    episode = collect(env, 20, seed=9).episode(0)
    latents, actions = model.encode(episode.observations), episode.actions
    np.testing.assert_allclose(
        model.step(latents[:-1], actions), latents[:-1] @ model.A.T + actions @ model.B.T, atol=1e-9
    )
    stepped = [latents[0]]
    for action in actions:
        stepped.append(model.step(stepped[-1], action))
    simulated = model.simulate(episode.observations[:1], actions)
    np.testing.assert_allclose(simulated, stepped[1:], atol=1e-4 * latents.std())
    assert np.abs(simulated - latents[1:]).max() < 0.1 * latents.std()
    np.testing.assert_allclose(model.reward(latents[:-1], actions), episode.rewards, rtol=0.08)


def test_strange_frames_are_novel(env, model):
    frames = collect(env, 100, seed=9).observations
    assert np.mean(model.novelty(frames) > 1) < 0.02
    assert (model.novelty(255 - frames) > 1).all()
    assert np.mean(model.novelty(np.roll(frames, 20, axis=1)) > 1) > 0.9


@pytest.mark.parametrize("options", [{"delay": 2}, {"flicker": 0.1, "camera_noise": 0.02}])
def test_delay_and_a_poor_camera(options):
    env = gym.make("ccf_gym:CCF-Linear-n2d2-v0", **options)
    model = fit(collect(env, 2000), order=2, settings=CLOSED_FORM)
    assert model.delay == options.get("delay", 0)
    assert model.A.shape == (4, 4)
    assert score_model(env, model, 10, seed=1000).coefficient_error < 0.03


def test_the_order_is_found_and_the_evidence_kept(rollouts):
    model = fit(rollouts, "auto")
    assert model.orders == (2, 2)
    assert all(row[2] > 10 * row[1] for row in model.quality.order_evidence)


def test_frames_unrelated_to_the_inputs_are_never_passed_in_silence(rollouts):
    shuffled = np.random.default_rng(0).permutation(rollouts.actions)
    with pytest.warns(FitWarning, match="doubtful"):
        model = fit(replace(rollouts, actions=shuffled), 2, settings=CLOSED_FORM)
    assert model.quality.problems


def test_one_long_episode_with_inputs_in_other_units():
    env = gym.make("ccf_gym:CCF-MassSpring-v0").unwrapped
    actions = np.random.default_rng(0).uniform(-1, 1, (600, 1)).astype(np.float32)
    frames = [env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)]
    model = fit(Rollouts.from_arrays([frames], [1000 + 50.0 * actions]), 2)
    np.testing.assert_allclose(model.A, env.system.A, atol=2e-3)
    np.testing.assert_allclose(model.B, [[0], [1]])


def test_rarely_seen_states_are_encoded_too(env):
    """The closed form alone leaves the weakest direction of this plant at 0.98 on these data."""
    model = fit(collect(env, 2000, seed=11), order=2)
    assert score_model(env, model, 40, seed=1000).smallest_canonical_correlation > 0.995
