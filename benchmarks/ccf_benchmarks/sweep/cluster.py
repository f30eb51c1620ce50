"""Carry out runs on a Ray cluster. Results come back by value, so no disk is shared."""

import os
import re
import socket
from collections.abc import Iterator, Sequence
from types import ModuleType

from ccf_agents.extras import import_extra
from ccf_benchmarks.sweep.local import Ending, Failure, attempt
from ccf_benchmarks.sweep.methods import find_method
from ccf_benchmarks.sweep.runs import Run
from ccf_benchmarks.sweep.store import Result

_RETRIES = 3  # Of a run whose process or node died.
_CONNECT_SECONDS = 10


def run_on_ray(runs: Sequence[Run], address: str) -> Iterator[Ending]:
    """Yield runs as they end. Every node needs the same code, users' agents included."""
    ray = _connect(address)
    try:
        task = ray.remote(max_retries=_RETRIES)(_attempt_there)
        pending = {
            task.options(num_cpus=1, num_gpus=int(run.device.startswith("cuda"))).remote(run): run
            for run in runs
        }
        while pending:
            (finished,), _ = ray.wait(list(pending))
            run = pending.pop(finished)
            try:
                ending = ray.get(finished)
            except ray.exceptions.RayError as error:
                ending = Failure(f"{type(error).__name__}: {str(error).strip()[-300:]}")
            yield run, ending
    finally:
        ray.shutdown()


def _attempt_there(run: Run) -> Result | Failure:
    """A node with other code would store its result under a key that does not describe it."""
    if (find_method(run.method).code(), run.world.fingerprint()) != (run.code, run.fingerprint):
        return Failure("the Ray node has another version of this agent or env than this machine")
    return attempt(run)


def _connect(address: str) -> ModuleType:
    """Join a running cluster. Given no HOST:PORT, Ray would start one, with all its defaults."""
    parts = re.fullmatch(r"(?:ray://)?\[?([^\s/]+?)\]?:(\d{1,5})", address)
    if parts is None or int(parts[2]) > 65535:
        raise ValueError(f"a Ray address is HOST:PORT or ray://HOST:PORT, not {address!r}")
    try:  # Ray would keep trying for minutes.
        socket.create_connection((parts[1], int(parts[2])), _CONNECT_SECONDS).close()
    except OSError as error:
        raise ConnectionError(f"no Ray cluster answers at {address}: {error}") from error
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if parts[1] in ("127.0.0.1", "localhost", "::1"):
        # Else Ray swaps the loopback for the address by which it would reach a public DNS server.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    ray = import_extra("ray", "ray")
    ray.init(address=address, logging_level="error")
    return ray
