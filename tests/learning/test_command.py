"""`ccf learn`"""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

from ccf_agents import Rollouts, WorldModel, to_state_space

SPRING = "CCF-MassSpring-v0", "--options", "image_size=32"
COLUMNS = "--inputs", "heat", "--outputs", "degrees", "--dt", 0.5


def write_log(path, gain=0.05):
    rng = np.random.default_rng(0)
    heat = rng.uniform(0, 40, 400)
    degrees = 20 + lfilter([0, gain], [1, -0.9], heat) + 0.02 * rng.normal(size=400)
    np.savetxt(path, np.c_[heat, degrees], delimiter=",", header="heat,degrees", comments="")


def test_an_env_gives_a_model_a_page_and_reasons(ccf):
    status, printed = ccf("learn", *SPRING, "--steps", 400, "--strict")
    assert status == 0
    for words in ("linear model of order 2", "Why: ", "(chosen)", "Trustworthy", "damping ratio"):
        assert words in printed
    assert sorted(path.name for path in Path().iterdir()) == [
        "CCF-MassSpring-v0.model",
        "CCF-MassSpring-v0.model.html",
    ]
    assert WorldModel.load("CCF-MassSpring-v0.model").orders == (2,)
    status, printed = ccf("learn", *SPRING)
    assert status
    assert "--overwrite" in printed


def test_an_env_that_draws_nothing_is_learned_from_its_own_observations_and_played(ccf):
    assert ccf("learn", "plants:Tipping-v0", "--steps", 400)[0] == 0
    status, printed = ccf("play", "Tipping-v0", "--model", "Tipping-v0.model", "--episodes", 1)
    assert status == 0
    assert "100" in printed


def test_an_option_takes_an_envs_own_observations_in_place_of_its_pictures(ccf):
    assert ccf("collect", "Pendulum-v1", "--options", "pixels=false", "--out", "a")[0] == 0
    assert Rollouts.load("a").observations.shape[1:] == (3,)


def test_a_log_gives_its_plant_in_its_own_units(ccf):
    write_log("oven.csv")
    assert ccf("learn", "oven.csv", *COLUMNS)[0] == 0
    plant = to_state_space(WorldModel.load("oven.model"))
    assert (plant.dt, float(plant.dcgain())) == pytest.approx((0.5, 0.5), rel=0.01)


def test_strict_fails_on_a_model_that_is_not_trusted_and_still_writes_it(ccf):
    write_log("oven.csv", gain=0)
    status, printed = ccf("learn", "oven.csv", *COLUMNS, "--strict")
    assert status == 3
    assert "Not trustworthy" in printed
    assert Path("oven.model.html").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "name an env"),
        (("CCF-MassSpring-v0", "--inputs", "u"), "--inputs is for recordings"),
        (("oven.csv", "--options", "a=1"), "--options is for an env"),
        (("oven.csv", *COLUMNS, "--steps", 100), "--steps is for an env"),
        (("Pendulom",), "Did you mean"),
        (("CCF-Nothing-v0",), "CCF-Nothing"),
        (("missing.csv", *COLUMNS), "missing.csv"),
    ],
)
def test_a_slip_is_named(ccf, arguments, words):
    write_log("oven.csv")
    status, printed = ccf("learn", *arguments)
    assert status
    assert words in printed
    assert [path.name for path in Path().iterdir()] == ["oven.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_killed_run_resumes_to_the_same_model(ccf):
    arguments = ["learn", *SPRING, "view=position", "--steps", "1000"]
    code = "import sys; from ccf_agents.cli import main; main(sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", code, *arguments, "--out", "a"]) as process:
        while len(list(Path().glob("a.partial/*.step"))) < 2 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert not Path("a").exists()
    assert ccf(*arguments, "--out", "a")[0] == ccf(*arguments, "--out", "b")[0] == 0
    np.testing.assert_allclose(WorldModel.load("a").A, WorldModel.load("b").A, atol=1e-9)
    assert not Path("a.partial").exists()
