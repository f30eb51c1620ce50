from pathlib import Path

import pytest

from ccf_benchmarks.sweep.execution import one_thread


@pytest.fixture(autouse=True)
def _one_thread_and_own_agents(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    with one_thread():
        yield
