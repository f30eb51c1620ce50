"""Why a picture is unlike the training data, if the cause is the camera and not the plant."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.control.status import Status
from ccf_agents.data.shrinking import average_areas

_CELLS = 16  # Along the longer side. So coarse a picture has little noise.
_FLAT = 1.0  # Grey levels of contrast.
_FADED = 0.15  # Of the scene's own contrast.
_CHANGED = 0.75  # Likewise: a cell that differs by more shows something else.
_HIDDEN = 0.25  # The share of such cells that a plant's motion does not reach.


def obstruction(frame: NDArray[Any], scene: NDArray[Any] | None) -> Status | None:
    """`scene` is an earlier, familiar frame, if there has been one."""
    now = _cells(frame)
    before = now if scene is None else _cells(scene)
    if _contrast(now) < max(_FLAT, _FADED * _contrast(before)):
        return Status.BLANK
    differences = np.abs(now - before).max(1)
    hidden = np.mean(differences > _CHANGED * _contrast(before))
    return Status.COVERED if hidden > _HIDDEN else None


def _cells(frame: NDArray[Any]) -> NDArray[np.float32]:
    unit = frame.dtype.kind in "fb" and frame.max() < 1.5
    return average_areas(frame, _CELLS).reshape(-1, frame.shape[-1]) * np.float32(255**unit)


def _contrast(cells: NDArray[np.float32]) -> float:
    return float(cells.std(0).max())
