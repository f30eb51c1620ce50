"""Make the env that a command names."""

import ast
from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from ccf_agents.data.pixels import make_or_explain, pixel_env

_WORDS = {"true": True, "false": False, "none": None}


def make_env(
    env_id: str, options: Sequence[str] = (), render_mode: str | None = None
) -> gym.Env[Any, Any]:
    """Make one of our envs, or any other Gymnasium env observed through its own pictures.

    `options` are `key=value` arguments of the env; for other people's, also of `pixel_env`.
    With `pixels=false`, or if it draws none, such an env keeps its own observations.
    """
    kwargs = parse_options(options)
    if env_id.removeprefix("ccf_gym:").startswith("CCF-"):
        return make_or_explain(env_id, **{"render_mode": render_mode, **kwargs})
    pixels = kwargs.pop("pixels", True)
    if not _draws(env_id, kwargs):
        return make_or_explain(env_id, **kwargs)
    if not pixels:
        return make_or_explain(env_id, **{"render_mode": render_mode, **kwargs})
    env = pixel_env(env_id, **kwargs)
    return gym.wrappers.HumanRendering(env) if render_mode == "human" else env


def _draws(env_id: str, kwargs: dict[str, Any]) -> bool:
    if {"action_repeat", "size"} & set(kwargs):  # They ask for pictures.
        return True
    with make_or_explain(env_id, **kwargs) as env:
        modes = env.metadata.get("render_modes", ())
    return "rgb_array" in modes


def parse_options(options: Sequence[str]) -> dict[str, Any]:
    """Read `key=value` pairs, whose values are Python literals or else plain text."""
    parsed = {}
    for option in options:
        key, equals, text = option.partition("=")
        key = key.strip().replace("-", "_")
        if not (equals and key.isidentifier()):
            raise ValueError(f"an option is key=value, such as system_seed=3, not {option!r}")
        try:
            parsed[key] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            parsed[key] = _WORDS.get(text.lower(), text)
    return parsed
