"""What stays the same in all frames: the background, and the camera's view of the plane."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ccf_agents.core.arrays import Array
from ccf_agents.core.parameters import Parameters

Pictures = NDArray[np.float32]
"""(..., height, width, channels), in units of `Scene.unit`."""


@dataclass(frozen=True, eq=False)
class Scene(Parameters):
    background: Pictures
    unit: float
    """The difference in colour at which a pixel's weight in a fit is halved."""
    camera: Array
    """Two numbers for foreshortening and two for perspective; zeros for a view head-on.

    A homography has four more. They would only move, turn and scale the plane.
    """
    pooling: int
    """A picture's pixel is the mean of a square with this many of a frame's to a side."""

    def pictures(self, observations: NDArray[Any]) -> Pictures:
        return pooled(observations, self.pooling) / np.float32(self.unit)

    def in_frame(self, points: Array) -> Array:
        """Points of the plane, in a frame's pixels."""
        return self.pooling * (projected(self.to_picture, points) + 0.5) - 0.5

    @cached_property
    def to_plane(self) -> Array:
        """(3, 3), on pixels (x, y, 1). The middle of the picture stays where it is."""
        (a, b, c, d), (height, width) = self.camera, self.background.shape[:2]
        side, centring = max(height, width), np.eye(3)
        centring[:2, 2] = -(width - 1) / 2, -(height - 1) / 2
        warp = np.array([[1 + a, b, 0], [b, 1 - a, 0], [c / side, d / side, 1]])
        return np.asarray(np.linalg.inv(centring) @ warp @ centring)

    @cached_property
    def to_picture(self) -> Array:
        return np.ascontiguousarray(np.linalg.inv(self.to_plane))

    @cached_property
    def plane(self) -> Array:
        """(height, width, 2): where each pixel lies in the plane."""
        rows, columns = np.indices(self.background.shape[:2], dtype=np.float64)
        return projected(self.to_plane, np.stack([columns, rows], -1))


def projected(homography: Array, points: Array) -> Array:
    mapped = points @ homography[:, :2].T + homography[:, 2]
    return np.ascontiguousarray(mapped[..., :2] / mapped[..., 2:])


def pooled(observations: NDArray[Any], n: int) -> Pictures:
    height, width = (side // n * n for side in observations.shape[1:3])
    total = np.array(observations[:, :height:n, :width:n], np.float32, order="C")
    for row, column in list(np.ndindex(n, n))[1:]:
        total += observations[:, row:height:n, column:width:n]
    return total / np.float32(n * n)
