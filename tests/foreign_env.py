"""An env that somebody else might have drawn: dark instruments on grey paper, 48 by 80 pixels.

A needle turns, a column stretches, and an ellipse does both. Nothing slides, nothing has a
colour, and none of ccf_gym's scenes is used. The plant is linear and canonical (n=2, d=2), and
the env offers what scoring reads: `info["state"]`, `.system`, `.task`, `.goal` and so on.

    env = gym.make("foreign_env:Foreign-v0", system_seed=0)
"""

import gymnasium as gym
import numpy as np

from ccf_gym.options import Options
from ccf_gym.systems.linear import draw_linear, stationary_covariance, with_radius
from ccf_gym.task import principal_ratio, regulation

HEIGHT, WIDTH = 48, 80
Y, X = np.mgrid[:HEIGHT, :WIDTH] + 0.5
PAPER = 215 - 30 * X / WIDTH


def _turned(x, y, angle):
    """Pixel coordinates along and across a direction `angle` from straight up, about (x, y)."""
    right, up = X - x, y - Y
    return up * np.cos(angle) + right * np.sin(angle), right * np.cos(angle) - up * np.sin(angle)


def _inside(depth):
    """A soft edge, from how many pixels inside a shape each pixel lies."""
    return 0.5 + 0.5 * np.tanh(1.5 * depth)


def draw(readings):
    """The picture of four readings between -1 and 1."""
    along, across = _turned(18, 34, 0.75 * readings[0])
    needle = _inside(2.2 - np.abs(across)) * _inside(along + 4) * _inside(22 - along)
    column = _inside(3.5 - np.abs(X - 41)) * _inside(44 - Y) * _inside(Y - 24 + 17 * readings[1])
    along, across = _turned(63, 24, 1.1 * readings[2])
    ellipse = _inside(4 * (1 - np.hypot(along / (15 + 6 * readings[3]), across / 4)))
    picture = PAPER * (1 - 0.9 * needle) * (1 - 0.55 * column) * (1 - 0.75 * ellipse)
    return np.rint(picture).astype(np.uint8)[..., None]


class ForeignEnv(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    dt = None
    view = "state"

    def __init__(self, system_seed=0, render_mode=None):
        rng = np.random.default_rng([system_seed, 99])
        while True:
            self.system = with_radius(draw_linear(2, 2, rng), 0.98)
            covariance = stationary_covariance(self.system)
            if principal_ratio(covariance) >= 0.1:
                break
        self.task = regulation(covariance, inputs=2)
        self.goal, self.pending_inputs = np.zeros(4), np.zeros((0, 2))
        self.options, self.render_mode = Options(), render_mode
        self.action_space = gym.spaces.Box(-1, 1, (2,), np.float32)
        self.observation_space = gym.spaces.Box(0, 255, (HEIGHT, WIDTH, 1), np.uint8)
        self._turn = np.linalg.qr(rng.standard_normal((4, 4)))[0]
        self.state = np.zeros(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        start = self.task.start @ self.np_random.uniform(-1, 1, 4)
        self.state = np.array((options or {}).get("state", start), dtype=float)
        return self._frame(), {"state": self.state.copy()}

    def step(self, action):
        action = np.clip(np.asarray(action, dtype=float), -1, 1)
        reward = -float(self.task.cost(self.state, action))
        self.state = self.system.step(self.state, action)
        return self._frame(), reward, False, False, {"state": self.state.copy()}

    def render(self):
        return self._frame().repeat(3, axis=2)

    def future_goals(self, steps):
        return np.zeros((steps, 4))

    def _frame(self):
        mixed = self._turn @ (self.state / self.task.spread) / 2.5
        return draw(mixed / np.sqrt(1 + mixed**2))


gym.register("Foreign-v0", entry_point=ForeignEnv, max_episode_steps=50)
