"""What an agent, or a person, sees of a batch of episodes."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ccf_gym.arrays import Array, Frames
from ccf_gym.options import Options
from ccf_gym.scenes import distractors
from ccf_gym.scenes.camera import Camera, degrade
from ccf_gym.scenes.mixing import Mixing
from ccf_gym.simulation import Episodes
from ccf_gym.world import World

Observation: TypeAlias = NDArray[Any] | dict[str, NDArray[Any]]

VECTOR_BOUND = 1e12  # Gymnasium's checker asks for finite bounds


class Observer:
    def __init__(self, world: World, options: Options) -> None:
        self._scene, self._options = world.scene, options
        self._shown = _shown_quantities(world, options.view)

    def space(self) -> spaces.Space[Any]:
        if self._options.task == "regulation":
            return self._box()
        return spaces.Dict(observation=self._box(), goal=self._box())

    def observe(self, episodes: Episodes) -> Observation:
        """A batch of observations. Goals are shown without noise, flicker or distractors."""
        options = self._options
        seen = self.show(episodes.states, self._clutter(episodes))
        for i, rng in episodes.camera_rngs.items():
            degrade(seen[i], options.camera_noise, options.flicker, rng)
        if options.task == "regulation":
            return seen
        return {"observation": seen, "goal": self.show(episodes.current_goals())}

    def show(self, states: Array, clutter: Array | None = None) -> NDArray[Any]:
        """(batch, size) states as the env's `obs_type` and `view` show them."""
        if self._options.obs_type == "pixels":
            return self._camera.shoot(states, clutter)
        vectors = states @ self._shown.T
        if self._options.obs_type == "mixed":
            vectors = self._mixing(vectors)
        return np.clip(vectors, -VECTOR_BOUND, VECTOR_BOUND).astype(np.float32)

    def render(self, episodes: Episodes) -> Frames:
        """Larger frames for people, with the goal as a ghost and without the camera's faults."""
        ghosts = None if self._options.task == "regulation" else episodes.current_goals()
        return self._render_camera.shoot(episodes.states, self._clutter(episodes), ghosts)

    def _box(self) -> spaces.Box:
        size = self._options.image_size
        if self._options.obs_type == "pixels":
            return spaces.Box(0, 255, (size, size, 3), np.uint8)
        return spaces.Box(-VECTOR_BOUND, VECTOR_BOUND, (len(self._shown),), np.float32)

    def _clutter(self, episodes: Episodes) -> Array | None:
        if not self._options.distractors:
            return None
        return distractors.positions(episodes.paths, episodes.times.astype(np.float64))

    @cached_property
    def _camera(self) -> Camera:
        return Camera(self._scene, self._options.image_size)

    @cached_property
    def _render_camera(self) -> Camera:
        return Camera(self._scene, self._options.render_size)

    @cached_property
    def _mixing(self) -> Mixing:
        return Mixing(len(self._shown), np.random.default_rng([self._options.system_seed, 2]))


def _shown_quantities(world: World, view: str) -> Array:
    """The matrix that takes the canonical state to what the view shows."""
    if view == "state":
        return np.eye(world.system.size)
    if world.to_physical is None or not world.positions:
        raise ValueError(
            "view='position' needs a physical plant (MassSpring, Chain, Duffing, RigidBody, "
            "Docking or a mechanism); this plant allows only view='state'"
        )
    return world.to_physical[: world.positions]
