"""An exported controller, compiled and called from Python."""

import ctypes
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ccf_agents.core.arrays import Array

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror")


class CompiledC:
    """It has the methods of the Python reference. It needs a C compiler named `cc`."""

    def __init__(self, source: Path, inputs: int, real: str = "double") -> None:
        library = source.with_suffix(f".{real}.so")
        flags = [*STRICT, "-O2", "-shared", "-fPIC", f"-DCCF_REAL={real}"]
        subprocess.run(["cc", *flags, source, "-o", library], check=True)
        self.library, self._inputs = ctypes.CDLL(str(library)), inputs
        self._real = {"double": np.float64, "float": np.float32}[real]
        self.status = 0
        self.reset()

    def reset(self) -> None:
        self.library.ccf_reset()

    def set_goal(self, readings: ArrayLike) -> None:
        self.status = self.library.ccf_set_goal(self._pointer(readings))

    def step(self, readings: ArrayLike) -> Array:
        inputs = np.zeros(self._inputs, self._real)
        self.status = self.library.ccf_step(self._pointer(readings), self._pointer(inputs))
        return inputs.astype(np.float64)

    def _pointer(self, values: ArrayLike) -> Any:
        return np.ascontiguousarray(values, self._real).ctypes.data_as(ctypes.c_void_p)
