from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ccf_agents import MPCAgent, WorldModel
from ccf_agents.storage import read_arrays, write_arrays

FIXTURES = Path(__file__).parent / "fixtures"
FIXTURE = FIXTURES / "model-v1.safetensors"


def test_a_saved_model_gives_the_same_actions(model, rollouts, tmp_path):
    model.save(tmp_path / "model")
    loaded = WorldModel.load(tmp_path / "model")
    frames = rollouts.observations[:30]
    actions = [MPCAgent(each).predict(frames)[0] for each in (model, loaded)]
    np.testing.assert_array_equal(*actions)
    assert (loaded.quality, loaded.provenance) == (model.quality, model.provenance)


@pytest.mark.parametrize("name", ["model-v1", "model-v1-pictures", "model-v1-split"])
def test_format_1_opens_whole(name):
    """Beside each fixture is what it computed when it was saved."""
    model, then = (
        WorldModel.load(FIXTURES / f"{name}.safetensors"),
        np.load(FIXTURES / f"{name}.npz"),
    )
    frames, actions = then["observations"], then["actions"]
    latents = model.filter(frames, actions)[:-1]
    now = {
        "encode": model.encode(frames),
        "simulate": model.simulate(frames[:4], actions),
        "reward": model.reward(latents, actions),
    }
    for part, values in now.items():
        np.testing.assert_allclose(values, then[part], atol=1e-3 * np.abs(then[part]).max())


@pytest.mark.parametrize("name", sorted(path.stem for path in FIXTURES.glob("format-2/*.npz")))
def test_format_2_opens_whole(name):
    """A model of each family, which holds the names of its parts to the format."""
    model = WorldModel.load(FIXTURES / f"format-2/{name}.safetensors")
    with np.load(FIXTURES / f"format-2/{name}.npz") as file:
        then = dict(file)
    frames, actions = then.pop("observations"), then.pop("actions")
    now = {
        "encode": model.encode(frames),
        "filter": model.filter(frames, actions),
        "simulate": model.simulate(frames[:5], actions),
    }
    for part, values in then.items():
        np.testing.assert_allclose(now[part], values, atol=1e-3 * np.abs(values).max())


def test_newer_and_foreign_files_are_refused(rollouts, tmp_path):
    write_arrays(tmp_path / "newer", "model", 3, {}, {})
    with pytest.raises(ValueError, match="upgrade"):
        WorldModel.load(tmp_path / "newer")
    rollouts.save(tmp_path / "rollouts")
    with pytest.raises(ValueError, match="not a model file"):
        WorldModel.load(tmp_path / "rollouts")


def test_a_declared_size_past_the_limits_is_refused(tmp_path):
    _, arrays, meta = read_arrays(FIXTURE, "model", 1)
    meta["layout"]["delay"] = 10**9
    write_arrays(tmp_path / "huge", "model", 1, arrays, meta)
    with pytest.raises(ValueError, match="delay must be"):
        WorldModel.load(tmp_path / "huge")


@settings(max_examples=60, derandomize=True, deadline=None)
@given(data=st.data())
def test_a_cut_or_a_lost_array_never_loads_as_another_model(data, tmp_path_factory):
    path, whole = tmp_path_factory.getbasetemp() / "model", FIXTURE.read_bytes()
    if data.draw(st.booleans()):
        path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    else:
        _, arrays, meta = read_arrays(FIXTURE, "model", 1)
        del arrays[data.draw(st.sampled_from(sorted(arrays)))]
        write_arrays(path, "model", 1, arrays, meta)
    with pytest.raises(ValueError, match=r"is damaged|is cut off"):
        WorldModel.load(path)
