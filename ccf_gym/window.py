"""The pygame window of `render_mode="human"`, and steering by keyboard.

pygame is imported on first use, so that the envs need neither it nor a display otherwise.
"""

import os
import time

import numpy as np
from numpy.typing import NDArray

from ccf_gym import checks
from ccf_gym.arrays import Frames

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

WINDOW_SIZE = 512  # pixels, unless `render_size` asks for more
# For each input, the keys that push it to -1 and to +1.
KEYS = (("left", "right"), ("down", "up"), ("a", "d"), ("s", "w"), ("j", "l"), ("k", "i"))


class Window:
    """Shows frames at a steady rate. It holds no pygame object, so envs stay picklable."""

    def __init__(self, frames_per_second: float) -> None:
        self._interval = 1 / frames_per_second
        self._shown_at: float | None = None

    def show(self, frame: Frames, title: str) -> None:
        import pygame

        pygame.display.init()
        screen = pygame.display.get_surface()
        size = frame.shape[1], frame.shape[0]
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
            pygame.display.set_caption(title)
        screen.blit(pygame.image.frombytes(frame.tobytes(), size, "RGB"), (0, 0))
        if self._shown_at is not None:
            time.sleep(min(max(self._shown_at + self._interval - time.time(), 0), self._interval))
        self._shown_at = time.time()
        pygame.event.pump()
        pygame.display.flip()

    def close(self) -> None:
        if self._shown_at is not None:
            import pygame

            pygame.display.quit()
            self._shown_at = None


def keyboard_action(n_inputs: int) -> NDArray[np.float32]:
    """The action that the keys now held ask for: -1, 0 or 1 per input, halved by Shift.

    Inputs beyond the six that have keys stay at zero, and so do all while no window is open.
    """
    import pygame

    checks.integer("n_inputs", n_inputs, 1)
    action = np.zeros(n_inputs, dtype=np.float32)
    if not pygame.display.get_init():
        return action
    pygame.event.pump()
    held = pygame.key.get_pressed()
    for i, (down, up) in enumerate(KEYS[:n_inputs]):
        action[i] = held[pygame.key.key_code(up)] - held[pygame.key.key_code(down)]
    if held[pygame.K_LSHIFT] or held[pygame.K_RSHIFT]:
        action /= 2
    return action


def key_help(n_inputs: int) -> str:
    """One line that tells a player which keys to use."""
    pairs = [f"input {i}: {down}/{up}" for i, (down, up) in enumerate(KEYS[:n_inputs], start=1)]
    return f"{'; '.join(pairs)}. Hold Shift for half strength; Escape quits."


def quit_requested() -> bool:
    """Whether the window's close button or Escape was pressed since the last call."""
    import pygame

    return pygame.display.get_init() and any(
        event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE)
        for event in pygame.event.get()
    )
