"""Sweeps in real processes, which die."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from ccf_benchmarks.cli import main
from ccf_benchmarks.sweep.store import load_all

HERE = Path(__file__).parent
PATIENCE = 240
SWEEP = """
envs = ["CCF-Linear-n1d1-v0"]
episodes = 2
[[agents]]
name = "stalling"
method = "agent:own_agents:stalling"
transitions = [5]
settings = {{ folder = '{folder}' }}
"""


@contextmanager
def process(*arguments):
    """A Python process in a group of its own, all of which is gone afterwards."""
    paths = os.pathsep.join([str(HERE), os.environ.get("PYTHONPATH", "")]).rstrip(os.pathsep)
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": paths},
        start_new_session=True,
    ) as started:
        try:
            yield started
        finally:
            kill(started)


def kill(started):
    with suppress(ProcessLookupError):
        os.killpg(started.pid, signal.SIGKILL)


def sweep_arguments(folder):
    (folder / "sweep.toml").write_text(SWEEP.format(folder=folder))
    return ["run", str(folder / "sweep.toml"), "--out", str(folder / "results")]


def sweep(folder, *flags):
    # A shell's background jobs, and so their children, would ignore Ctrl-C.
    command = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    command += "from ccf_benchmarks.cli import main; main()"
    return process("-c", command, *sweep_arguments(folder), *flags)


def wait_until_stalled(folder, running):
    deadline = time.monotonic() + PATIENCE
    while not (folder / "stalled").exists():
        assert running.poll() is None, running.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def starts(folder):
    return sorted((folder / "starts").read_text().split())


def stored(folder):
    results = load_all(folder / "results")
    return sorted(each["run"]["seed"] for each in results if each["run"]["agent"] == "stalling")


def test_a_killed_sweep_resumes_and_repeats_only_the_unfinished_run(tmp_path):
    with sweep(tmp_path, "--workers", "0") as running:
        wait_until_stalled(tmp_path, running)
    assert stored(tmp_path) == [0]
    main([*sweep_arguments(tmp_path), "--workers", "0"])
    assert stored(tmp_path) == [0, 1, 2]
    assert starts(tmp_path) == ["0", "1", "1", "2"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_no_worker_outlives_its_sweep(tmp_path, ending):
    with sweep(tmp_path, "--workers", "1") as running:
        wait_until_stalled(tmp_path, running)
        running.send_signal(ending)
        running.communicate(timeout=PATIENCE)  # Workers share the pipe, which ends with the last.
        assert running.returncode != 0
    assert stored(tmp_path) == [0]


def test_a_run_that_raises_or_kills_its_process_fails_alone(tmp_path, capsys):
    agents = [f"agent:own_agents:{name}" for name in ("raising", "dying", "constant")]
    flags = [
        "--envs",
        "CCF-Linear-n1d1-v0",
        "--seeds",
        "0",
        "--transitions",
        "5",
        "--episodes",
        "2",
    ]
    with pytest.raises(SystemExit, match="2 of 4 runs failed"):
        main(["run", "--out", str(tmp_path), *flags, "--agents", *agents])
    said = capsys.readouterr().out
    assert "raising, seed 0: FAILED: RuntimeError: no luck" in said
    assert "dying, seed 0: FAILED: its process died with exit code 7" in said
    assert {each["run"]["agent"] for each in load_all(tmp_path)} == {"oracle", agents[2]}


@pytest.mark.skipif(find_spec("ray") is None, reason="needs the ray extra")
def test_a_ray_sweep_outlives_its_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))  # Of this cluster alone.
    with ExitStack() as stack:

        def node(cpus, *head):
            # pytest's folders have names too long for a Unix socket.
            folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
            started = stack.enter_context(process(HERE / "ray_node.py", folder, cpus, *head))
            return started, started.stdout.readline().strip()

        _, address = node(0)  # The head does no runs.
        assert address.startswith("127.0.0.1:")
        worker, _ = node(1, address)
        running = stack.enter_context(sweep(tmp_path, "--ray", address))
        wait_until_stalled(tmp_path, running)
        kill(worker)
        node(1, address)
        said, _ = running.communicate(timeout=PATIENCE)
        assert running.returncode == 0, said
    assert stored(tmp_path) == [0, 1, 2]
    assert starts(tmp_path) == ["0", "1", "1", "2"]


def test_ray_is_never_asked_to_start_a_cluster_or_to_wait_for_one(tmp_path, capsys):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        unheard = f"127.0.0.1:{deaf.getsockname()[1]}"
        for address, words in (("local", "is HOST:PORT"), (unheard, "no Ray cluster answers")):
            flags = ["--envs", "CCF-Linear-n1d1-v0", "--agents", "idle", "--ray", address]
            with pytest.raises(SystemExit):
                main(["run", "--out", str(tmp_path), *flags])
            assert words in capsys.readouterr().err
