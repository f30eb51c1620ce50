"""Keeps the disk out of the control loop."""

import queue
import threading
import time
from contextlib import suppress
from typing import Any

from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.data.run_log import RunLog

_WAITING = 1000  # Steps. If the disk falls further behind, some are left out.
_SYNC_SECONDS = 1.0


class BackgroundLog:
    def __init__(self, log: RunLog) -> None:
        self._log = log
        self._rows: queue.Queue[tuple[int, NDArray[Any], Array] | None] = queue.Queue(_WAITING)
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)

    def add(self, step: int, observation: NDArray[Any], action: Array) -> None:
        """It raises what writing an earlier step raised."""
        if self._failure is not None:
            raise self._failure
        with suppress(queue.Full):
            self._rows.put_nowait((step, observation, action))

    def __enter__(self) -> "BackgroundLog":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._rows.put(None)
        self._thread.join()
        self._log.close()

    def _write(self) -> None:
        synced = time.monotonic()
        for row in iter(self._rows.get, None):
            if self._failure is not None:
                continue
            try:
                self._log.add(*row)
                if time.monotonic() - synced > _SYNC_SECONDS:
                    self._log.sync()
                    synced = time.monotonic()
            except Exception as error:
                self._failure = error
