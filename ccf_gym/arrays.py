"""The array types that the package passes around."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Frames: TypeAlias = NDArray[np.uint8]
Points: TypeAlias = NDArray[np.complex128]  # x + iy in a plane
