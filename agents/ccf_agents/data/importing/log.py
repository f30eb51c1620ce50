"""A log's signals and times, as read from any kind of table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ccf_agents.data.arrays import Floats


@dataclass(frozen=True)
class Log:
    """A log's rows, with NaN for empty cells."""

    lines: NDArray[np.uint32]
    times: Floats | None
    inputs: Floats
    outputs: Floats
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    lead: float = 0.0
    """Seconds from the file's first row, to which a video is aligned, to the first of these."""
