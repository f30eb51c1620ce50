"""Files that the release wrote still open, and mean what they meant. `record.py` made them."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from ccf_agents import Rollouts
from ccf_benchmarks.cli import main as ccf_bench
from release import answers

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in answers.MODELS.glob("*.npz"))

# Tolerances, as shares of an answer's largest entry, or for plans of the actions' range.
SIGNALS = 1e-6
PICTURES = 1e-3  # Pictures and users' encoders are read in float32, and whitening magnifies that.
AT_REST = 1e-3  # A nonlinear model's rest is searched for, and its slopes are differences.
LINEAR_PLAN = 2e-3
NONLINEAR_PLAN = 2e-2


def released(name):
    """The facts, the inputs and the answers that are stored beside a model."""
    with np.load(answers.MODELS / f"{name}.npz") as file:
        then = dict(file)
    given = {key[6:]: then.pop(key) for key in list(then) if key.startswith("given.")}
    return json.loads(str(then.pop("facts"))), given, then


@pytest.fixture(params=["as stored", "saved again"])
def model(name, request, tmp_path):
    if request.param == "as stored":
        return answers.load(name)
    answers.load(name).save(tmp_path / "model")
    return answers.load(name, tmp_path / "model")


def test_every_model_has_its_answers():
    assert NAMES
    assert sorted(path.stem for path in answers.MODELS.glob("*.safetensors")) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_released_model_answers_as_it_did(name, model):
    facts, given, then = released(name)
    assert json.loads(json.dumps(answers.facts(model))) == facts
    now = answers.model_answers(model, given)
    assert now.keys() == {key for key in then if not key.startswith("plan_")}
    single = given["observations"].ndim == 4 or name.startswith("own-encoder")
    for key, values in now.items():
        share = SIGNALS
        if single and key.startswith(("encode", "novelty", "filter", "simulate")):
            share = PICTURES
        if key.startswith("rest_") and not facts["is_linear"]:
            share = AT_REST
        assert values.shape == then[key].shape, key
        allowed = share * np.abs(then[key]).max() + 1e-12
        np.testing.assert_allclose(values, then[key], 0, allowed, equal_nan=False, err_msg=key)


@pytest.mark.parametrize("name", NAMES)
def test_a_released_model_is_controlled_as_it_was(name):
    facts, given, then = released(name)
    now = answers.agent_answers(answers.load(name), given)
    assert now.keys() == {key for key in then if key.startswith("plan_")}
    for key, actions in now.items():
        searched = key == "plan_reward" and name in ("reward-smooth", "reward-waves")
        exact = facts["is_linear"] and not any(facts["angles"]) and not searched
        allowed = (LINEAR_PLAN if exact else NONLINEAR_PLAN) * np.ptp(facts["action_bounds"])
        assert (actions.shape, actions.dtype) == (then[key].shape, then[key].dtype)
        np.testing.assert_allclose(actions, then[key], 0, allowed, equal_nan=False, err_msg=key)


def test_released_rollouts_of_signals_open_whole(tmp_path):
    stored = Rollouts.load(HERE / "signals.rollouts")
    stored.save(tmp_path / "again")
    for rollouts in (stored, Rollouts.load(tmp_path / "again")):
        np.testing.assert_array_equal(rollouts.observations, np.arange(14).reshape(7, 2) / 4)
        np.testing.assert_array_equal(rollouts.episode(1).actions, [[0], [0.5], [1]])
        np.testing.assert_array_equal(rollouts.action_bounds, [[-1], [1]])
        assert (rollouts.lengths.tolist(), rollouts.terminated.tolist()) == ([2, 3], [False] * 2)
        assert (rollouts.rewards, rollouts.states, rollouts.dt) == (None, None, None)
        assert (rollouts.input_names, rollouts.output_names) == (None, ("x", "Höhe"))


def test_released_results_give_the_figures_that_they_gave(tmp_path):
    ccf_bench(["report", str(HERE / "results"), "--csv", str(tmp_path / "now.csv")])
    then, now = (
        list(csv.DictReader(path.read_text("utf-8").splitlines()))
        for path in (HERE / "results.csv", tmp_path / "now.csv")
    )
    assert len(then) > 10
    kept = [[row[column] for column in then[0]] for row in now]  # New columns are welcome.
    assert sorted(kept) == sorted(list(row.values()) for row in then)
