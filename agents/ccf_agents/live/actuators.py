"""Where the inputs go: a serial port or a function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ccf_agents.core.arrays import Array

Send = Callable[[Array], Any]
Actuator = str | Path | Send


@contextmanager
def opened_actuator(actuator: Actuator, baud: int, timeout: float) -> Iterator[Send]:
    """A port gets one line of ASCII a step: the inputs in decimal, with spaces between them."""
    if callable(actuator):
        yield actuator
        return
    if not isinstance(actuator, str | Path):
        raise TypeError(f"actuator must be a serial port or a function, not {actuator!r:.60}")
    import serial

    try:
        port = serial.Serial(str(actuator), baud, write_timeout=timeout, exclusive=True)
    except serial.SerialException as error:
        raise ConnectionError(f"cannot open the serial port {actuator}: {error}") from error

    def send(action: Array) -> None:
        try:
            port.write(" ".join(f"{value:.7g}" for value in action).encode() + b"\n")
        except serial.SerialException as error:
            raise ConnectionError(f"lost the serial port {actuator}: {error}") from error

    with port:
        yield send
