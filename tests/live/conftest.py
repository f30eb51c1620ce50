import numpy as np
import pytest
from scipy.signal import lfilter

from ccf_agents import fit
from ccf_benchmarks.live.rig import filmed_model
from plants import observed


@pytest.fixture(scope="session")
def cart(tmp_path_factory):
    """Of the filmed cart, at 20 steps a second."""
    return filmed_model(tmp_path_factory.mktemp("film"), 0.05, seed=100, steps=800)


@pytest.fixture(scope="session")
def tank():
    """A level of 7 at an input of 30, which acts a step late, with a gain of 1.5."""
    rng = np.random.default_rng(1)
    swing = rng.uniform(-3, 3, 600)
    level = 7 + lfilter([0, 0, 0.3], [1, -0.8], np.append(swing, 0)) + 0.005 * rng.normal(size=601)
    names = {"input_names": ['valve */ "%s"\\'], "output_names": ["Füllstand ??/"]}
    return fit(observed([level], [30 + swing], dt=0.01, **names), 1, view="position")
