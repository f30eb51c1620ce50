"""The options that every env takes, whatever its plant."""

from collections.abc import Sequence
from dataclasses import dataclass

from ccf_gym import checks

RENDER_MODES = ("rgb_array", "human")


@dataclass(frozen=True)
class Options:
    system_seed: int = 0
    obs_type: str = "pixels"
    view: str = "state"
    image_size: int = 64
    render_size: int = 256
    task: str = "regulation"
    process_noise: float = 0.0
    disturbance: float | Sequence[float] = 0.0
    delay: int = 0
    camera_noise: float = 0.0
    flicker: float = 0.0
    distractors: int = 0

    def __post_init__(self) -> None:
        checks.integer("system_seed", self.system_seed, 0)
        checks.one_of("obs_type", self.obs_type, ("pixels", "mixed", "state"))
        checks.one_of("view", self.view, ("state", "position"))
        checks.integer("image_size", self.image_size, 16, 2048)
        checks.integer("render_size", self.render_size, 16, 2048)
        checks.one_of("task", self.task, ("regulation", "setpoint", "reference"))
        checks.number("process_noise", self.process_noise)
        checks.integer("delay", self.delay, 0)
        checks.number("camera_noise", self.camera_noise, 0, 1)
        checks.number("flicker", self.flicker, 0, 1)
        checks.integer("distractors", self.distractors, 0, 64)
        for name in ("camera_noise", "flicker", "distractors"):
            if getattr(self, name) and self.obs_type != "pixels":
                raise ValueError(f"{name} needs obs_type='pixels'; got obs_type={self.obs_type!r}")
