"""The exported C, compiled, against its Python twin and the full agent."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy.signal import lfilter

from ccf_agents import FitSettings, MPCAgent, collect, export_c, fit, judge, shrink
from ccf_benchmarks.live.compiled_c import STRICT, CompiledC
from ccf_benchmarks.live.rig import Rig
from plants import observed

needs_cc = pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")


class Full:
    def __init__(self, agent):
        self.agent, self.state = agent, None

    def step(self, obs):
        action, self.state = self.agent.predict(obs, self.state)
        return action


def fill(controller, late=0, steps=60, lost=range(0)):
    levels, sent, rng = [7.0] * (late + 1), [30.0], np.random.default_rng(0)
    for step in range(steps):
        reading = np.nan if step in lost else levels[-1 - late] + 0.005 * rng.normal()
        sent.append(controller.step([reading])[0])
        levels.append(7 + 0.8 * (levels[-1] - 7) + 0.3 * (sent[-2] - 30 - 0.5))
    return np.array(sent[1:]), np.array(levels)


@needs_cc
@pytest.mark.parametrize(
    "settings",
    [{}, {"latency": 0.025}, {"rate_limit": 0.4}, {"latent_bounds": (-np.inf, 8.5)}],
    ids=lambda settings: "".join(settings),
)
def test_signals_go_in_and_the_agents_inputs_come_out(tank, settings, tmp_path):
    agent, late = MPCAgent(tank, **settings), 2 * ("latency" in settings)
    agent.set_goal([9.0])
    twin = export_c(agent, source := tmp_path / "controller.c")
    expected, levels = fill(twin, late)
    for real in ("double", "float"):
        assert fill(CompiledC(source, 1, real), late)[0] == pytest.approx(expected, abs=1e-4)
    assert levels == pytest.approx(fill(Full(agent), late)[1], abs=0.1)
    assert levels[-1] == pytest.approx(8.5 if "latent_bounds" in settings else 9, abs=0.05)


@needs_cc
def test_the_goal_can_change_and_lost_readings_end_in_the_safe_input(tank, tmp_path):
    twin = export_c(MPCAgent(tank, safe_action=0, patience=2), source := tmp_path / "c.c")
    compiled, runs = CompiledC(source, 1), []
    for controller in (twin, compiled):
        controller.set_goal([5.0])
        runs.append(fill(controller, steps=150, lost=range(20, 24)))
    assert runs[1][0] == pytest.approx(runs[0][0], abs=1e-9)
    assert (runs[1][0][19:25] == 0).tolist() == [False, False, False, True, True, False]
    assert runs[1][1][-1] == pytest.approx(5, abs=0.05)
    compiled.set_goal([np.inf])
    assert compiled.status == 1


@needs_cc
def test_from_an_encoders_outputs_it_holds_the_filmed_cart(cart, ccf, tmp_path):
    cart.save(tmp_path / "cart.model")
    status, printed = ccf("export", "cart.model", "--out", "controller.c", "--latency", 0.1)
    assert (status, "model.encode" in printed) == (0, True), printed
    rig, compiled = Rig(cart.dt, latency=0.1), CompiledC(tmp_path / "controller.c", 1, "float")
    compiled.set_goal(cart.encode(shrink(rig.picture_of(0.1))[None]))
    for time in cart.dt * np.arange(80):
        rig.push(time, compiled.step(cart.encode(shrink(rig.picture(time))[None])))
    assert rig.position(time) == pytest.approx(0.1, abs=0.003)
    assert "exists" in ccf("export", "cart.model", "--out", "controller.c")[1]


@needs_cc
def test_on_a_learned_cost_with_saturated_inputs_it_costs_what_the_agent_does(tmp_path):
    env = gym.make("ccf_gym:CCF-Unstable-n3d2-v0", obs_type="state")
    agent = MPCAgent(fit(collect(env, 600), 3, settings=FitSettings(max_steps=0)))
    twin = export_c(agent, source := tmp_path / "controller.c")
    compiled, costs, largest = CompiledC(source, 2), np.zeros(2), 0
    for seed in range(4):
        compiled.reset()
        for index, controller in enumerate((compiled, Full(agent))):
            obs = env.reset(seed=seed)[0]
            for _ in range(20):
                reading = obs if twin.takes_signals or index else agent.model.encode(obs[None])
                obs, reward, *_ = env.step(action := controller.step(reading))
                costs[index], largest = costs[index] - reward, max(largest, *np.abs(action))
    assert (costs[0], largest) == (pytest.approx(costs[1], rel=0.01), pytest.approx(1))


@needs_cc
def test_names_stay_text_and_nothing_outside_is_needed(tank, tmp_path):
    export_c(MPCAgent(tank), source := tmp_path / "controller.c")
    library = CompiledC(source, 1).library
    names = [ctypes.c_char_p.in_dll(library, f"ccf_{k}_names").value for k in ("input", "reading")]
    assert names == [b'valve */ "%s"\\', "Füllstand ??/".encode()]
    export_c(MPCAgent(tank), tmp_path / "other.c", prefix="other")
    (tmp_path / "main.c").write_text(
        '#define CCF_DECLARATIONS_ONLY\n#define OTHER_DECLARATIONS_ONLY\n#include "controller.c"\n'
        '#include "other.c"\nint main(void) { ccf_reset(); other_reset(); return 0; }\n'
    )
    subprocess.run(["cc", *STRICT, "main.c", "other.c", source], cwd=tmp_path, check=True)
    assert "#include" not in source.read_text()


def test_what_cannot_be_exported_says_why(tank, tmp_path):
    for agent, prefix, message in [
        (MPCAgent(tank, lambda z, u: np.abs(z).sum(-1)), "ccf", "not quadratic"),
        (MPCAgent(tank), "my-tank", "prefix must be"),
        (MPCAgent(tank, horizon=600, rate_limit=1), "ccf", "shorten the horizon"),
    ]:
        with pytest.raises(ValueError, match=message):
            export_c(agent, tmp_path / "controller.c", prefix)
    assert not list(tmp_path.iterdir())


def test_the_report_shows_the_margins(tmp_path):
    rollouts = collect(gym.make("ccf_gym:CCF-MassSpring-v0", obs_type="state"), 600)
    model = fit(rollouts, 2)
    judge(model, rollouts).save(page := tmp_path / "page.html")
    assert f">{MPCAgent(model).margins()[0].phase:.3g}<" in page.read_text("utf-8")


BOARD = r"""
#include <stdio.h>
enum { LOW, HIGH, OUTPUT };
int sign, level; unsigned long now; const char *waiting = "";
void pinMode(int, int) {}
void digitalWrite(int, int value) { sign = value ? 1 : -1; }
void analogWrite(int, int value) { level = value; }
unsigned long millis() { return now; }
struct { void begin(long) {} int read() { return *waiting ? *waiting++ : -1; } } Serial;
#include "ccf_actuator.ino"
void feed(unsigned long time, const char *text) {
  now = time; waiting = text;
  for (int i = 0; i < 99; i++) loop();
  printf("%d ", sign * level);
}
int main() {
  setup();
  feed(1000, "0.2\r\n"); feed(1100, "-4e-01\n"); feed(1200, "nan\n1 1\nx\n");
  feed(1300, "0.1111111111111111111111111\n"); feed(1400, ""); feed(1500, "7\n");
}
"""


@pytest.mark.skipif(shutil.which("c++") is None, reason="needs a C++ compiler")
def test_the_sketch_takes_sound_lines_and_times_out_on_a_mock_board(tmp_path):
    sketch = Path(__file__).parents[2] / "examples/arduino/ccf_actuator"
    (tmp_path / "board.cpp").write_text(BOARD)
    subprocess.run(["c++", "-I", sketch, "board.cpp", "-o", "board"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "board").split() == b"51 -102 -102 -102 0 255".split()


def test_signals_far_from_zero_are_taken_as_they_are(tmp_path):
    swing = np.random.default_rng(0).uniform(-1, 1, 300)
    pascals = 101_325.3 + 37 * lfilter([0, 0.2], [1, -0.8], np.append(swing, 0))
    model = fit(observed([pascals], [swing]), 1, view="position")
    assert export_c(MPCAgent(model), tmp_path / "controller.c").takes_signals
