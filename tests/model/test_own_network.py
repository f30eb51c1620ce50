"""A user's own network, and observations as other libraries hand them over."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import FrameStackObservation, GrayscaleObservation
from torch import nn

from ccf_agents import FitSettings, LatentObservation, MPCAgent, WorldModel, collect, fit
from ccf_benchmarks import score_model
from plants import observed

QUICK = FitSettings(max_steps=0)


def spring(**options):
    return gym.make("ccf_gym:CCF-MassSpring-v0", image_size=32, **options)


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 4, 2), nn.ReLU(), nn.Conv2d(8, 8, 4, 2), nn.ReLU(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(288, 8))


@pytest.fixture(scope="module")
def rollouts():
    return collect(spring(), 600)


@pytest.fixture(params=[torch.float32, torch.float64])
def default_dtype(request):
    torch.set_default_dtype(request.param)
    yield
    torch.set_default_dtype(torch.float32)


def test_an_untrained_network_is_trained_and_the_users_copy_is_not(
    rollouts, default_dtype, tmp_path
):
    own = network()
    model = fit(rollouts, 2, settings=FitSettings(encoder=own, max_steps=600))
    assert score_model(spring(), model).mcc > 0.995
    assert all(map(torch.equal, own.parameters(), network().parameters()))
    model.save(tmp_path / "model")
    loaded, frames = WorldModel.load(tmp_path / "model", network()), rollouts.observations[:9]
    np.testing.assert_allclose(loaded.encode(frames), model.encode(frames), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, ">f8", np.longdouble])
@pytest.mark.parametrize("own", [False, True])
def test_vectors_may_have_any_float_type_and_stride(dtype, own):
    data = collect(spring(obs_type="state"), 400)
    episodes = data.observations.reshape(20, 21, 2).astype(dtype)[..., ::-1]
    settings = FitSettings(max_steps=0, encoder=nn.Linear(2, 4) if own else None)
    model = fit(observed(episodes, data.actions.reshape(20, 20, 1)), 2, settings=settings)
    np.testing.assert_allclose(model.A, spring().unwrapped.system.A, atol=0.01)
    assert model.encode(episodes[0, ::-2]).shape == (11, 2)


def test_a_network_reads_mirrored_views_of_pictures(rollouts):
    pooling = nn.Sequential(nn.AvgPool2d(4, 2), nn.Flatten())
    model = fit(rollouts, 2, settings=FitSettings(encoder=pooling, max_steps=0))
    frames = rollouts.observations[:9]
    view = np.ascontiguousarray(frames[..., ::-1])[..., ::-1]  # As after BGR to RGB.
    np.testing.assert_array_equal(model.encode(view), model.encode(frames))


@pytest.mark.parametrize(
    ("obs_type", "grey", "depth"),
    [("pixels", True, 4), ("pixels", True, 6), ("pixels", False, 2), ("state", False, 3)],
)
def test_gymnasiums_frame_stacks_go_through_everything(obs_type, grey, depth):
    env = spring(view="position", obs_type=obs_type)
    env = FrameStackObservation(GrayscaleObservation(env) if grey else env, depth)
    model = fit(collect(env, 600), 2, view="position", settings=QUICK)
    np.testing.assert_allclose(model.A, env.unwrapped.system.A, atol=0.003)
    assert env.action_space.contains(MPCAgent(model).predict(env.reset(seed=0)[0])[0])
    wrapped = LatentObservation(env, model)
    assert wrapped.observation_space.contains(wrapped.reset(seed=0)[0])
