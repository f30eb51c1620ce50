"""`ccf excite`, by the spectra of the files that it writes."""

import numpy as np
import pytest
from scipy.signal import cont2discrete, lfilter

from ccf_agents import Rollouts, fit, import_recordings, modes

LINE = "excite --band 0.2 2 --amplitude 3 --seconds 100 --out u.csv"


def written(ccf, flags=""):
    status, printed = ccf(f"{LINE} {flags}")
    assert status == 0, printed
    table = np.loadtxt("u.csv", delimiter=",", skiprows=1)
    return table[:, 0], table[:, 1:]


def power(times, values):
    spectrum = np.abs(np.fft.rfft(values - values.mean())) ** 2
    return np.fft.rfftfreq(len(times), times[1]), spectrum / spectrum.sum()


def test_a_multisine_is_flat_in_its_band_and_has_low_peaks(ccf):
    times, values = written(ccf, "--centre 10")
    frequencies, shares = power(times, values[:, 0])
    inside = (frequencies > 0.195) & (frequencies < 2.005)
    np.testing.assert_allclose(shares[inside], 1 / inside.sum(), rtol=1e-5)
    assert (len(times), times[1]) == (2000, 0.05)
    assert np.abs(values - 10).max() == pytest.approx(3)
    assert 3 / values.std() < 2.1  # Random phases give over 3.


@pytest.mark.parametrize("kind", ["multisine", "prbs", "chirp", "steps"])
def test_each_kind_stays_in_range_and_identifies_a_mode_in_its_band(ccf, kind):
    times, values = written(ccf, f"--kind {kind}")
    frequencies, shares = power(times, values[:, 0])
    assert 2 < np.abs(values).max() <= 3
    assert shares[frequencies < 2.1].sum() > 0.65
    top, bottom, _ = cont2discrete(([25], [1, 1, 25]), times[1])
    outputs = lfilter(top[0], bottom, np.append(values, 0))
    outputs += 1e-3 * np.random.default_rng(0).normal(size=len(outputs))
    model = fit(Rollouts.from_arrays([outputs[:, None]], [values], dt=times[1]), 2, view="position")
    assert modes(model)[0][1:] == pytest.approx((5, 0.1), rel=0.01)


@pytest.mark.parametrize("kind", ["multisine", "prbs", "steps"])
def test_several_inputs_are_independent_and_the_file_is_a_log(ccf, kind):
    _, values = written(ccf, f"--kind {kind} --inputs Kraft Öl,warm")
    assert abs(np.corrcoef(values.T)[0, 1]) < 0.25
    rollouts, _ = import_recordings("u.csv", inputs=["Kraft"], outputs=["Öl,warm"])
    assert rollouts.dt == 0.05


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--band 2 1", "rising"),
        ("--seconds 2", "one cycle of 0.2 Hz takes 5 s"),
        ("--seconds 1e9", "fewer seconds"),
        ("--dt 0.5", "at most 0.125 s"),
        ("--amplitude 0", "positive"),
        ("--centre 1 2", "one for each input"),
        ("--inputs a a", "must differ"),
        ("--inputs =1+1", "begin with a letter"),
        ("--kind chirp --inputs a b", "cannot be told apart"),
        ("--band 1 1.001", "under two sines"),
    ],
)
def test_a_signal_that_cannot_be_made_is_refused_with_the_cause(ccf, tmp_path, flags, cause):
    status, printed = ccf(f"{LINE} {flags}")
    assert (status, cause in printed) == (1, True), printed
    assert not (tmp_path / "u.csv").exists()
