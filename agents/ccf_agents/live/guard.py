"""Sends the safe input however a run ends, and lets nothing else through afterwards."""

import signal
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import Any

from ccf_agents.core.arrays import Array
from ccf_agents.live.actuators import Send

_ENDING = "SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP"
_SIGNALS = [getattr(signal, name) for name in _ENDING if hasattr(signal, name)]


class Guard:
    """All inputs pass through it. After one, a watchdog expects the next within `timeout`."""

    def __init__(self, send: Send, safe: Array, timeout: float) -> None:
        self._send, self._safe, self._timeout = send, safe, timeout
        self._lock = threading.RLock()  # A signal's handler may interrupt a send.
        self._stopped = threading.Event()
        self._sent_at: float | None = None
        self._handlers: dict[signal.Signals, Any] = {}
        self._signalled = False
        self._watchdog = threading.Thread(target=self._watch, name="watchdog", daemon=True)

    def send(self, action: Array) -> None:
        with self._lock:
            if self._stopped.is_set():
                raise TimeoutError(
                    f"a step took over {self._timeout:g} s, so the watchdog sent the safe input "
                    "and stopped the run"
                )
            self._send(action.copy())
            self._sent_at = time.monotonic()

    def hold(self) -> None:
        """Send the safe input, which the watchdog lets stand for any time."""
        with self._lock:
            self.send(self._safe)
            self._sent_at = None

    def __enter__(self) -> "Guard":
        if threading.current_thread() is threading.main_thread():
            heeded = [each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN]
            self._handlers = {each: signal.signal(each, self._on_signal) for each in heeded}
        self._watchdog.start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._signalled = True  # A signal must not cut this short.
        try:
            self._stop()
        except Exception as error:
            if failure is None or not issubclass(failure, Exception):
                raise ConnectionError(f"could not send the safe input: {error}") from error
        finally:
            for each, handler in self._handlers.items():
                signal.signal(each, signal.SIG_DFL if handler is None else handler)

    def _stop(self) -> None:
        self._stopped.set()
        # An actuator that hangs holds the lock, and may yet take a second call.
        locked = self._lock.acquire(timeout=self._timeout)
        try:
            self._send(self._safe.copy())
        finally:
            if locked:
                self._lock.release()

    def _watch(self) -> None:
        while not self._stopped.wait(self._timeout / 10):
            sent_at = self._sent_at
            if sent_at is not None and time.monotonic() - sent_at > self._timeout:
                with suppress(Exception):  # Leaving tries again.
                    self._stop()

    def _on_signal(self, number: int, _: FrameType | None) -> None:
        if not self._signalled:
            self._signalled = True
            with suppress(Exception):
                self._stop()
            raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)
