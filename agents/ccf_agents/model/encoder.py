"""From one frame's features to the encoder's outputs, written once for numpy and torch (`xp`).

outputs = features read + bias, plus an optional network. Angles come as points in the plane.
"""

from typing import Any, Literal

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.model.layout import Parameters

Head = Literal["kinked", "smooth"]

WIDTH = 48
SEEN_FEATURES = 48
LEAK = 0.2


def read(p: Parameters, features: Any, xp: Any = np) -> Any:
    """(..., features) -> (..., outputs), or (..., 2 outputs) for angles."""
    values = features @ p["read"] + p["bias"]
    if "head0" not in p:
        return values
    both = xp.concatenate([hidden(p, features, xp), features[..., :SEEN_FEATURES]], -1)
    values = values + both @ (p["head2"] @ p["output"])
    if "head3" in p:  # Apart, because the optimiser need not rotate what is already white.
        values = values + features @ (p["head3"] @ p["output"])
    return values


def hidden(p: Parameters, features: Any, xp: Any = np) -> Any:
    """The network's last hidden layer."""
    values = features[..., : p["emphasis"].shape[-1]] * p["emphasis"]
    for name in ("head0", "head1"):
        values = _activate(values @ p[name][:-1] + p[name][-1], "kinked" in p, xp)
    return values


def angles(points: Any, xp: Any = np) -> Any:
    return xp.arctan2(points[..., 1::2], points[..., ::2])


def _activate(x: Any, kinked: bool, xp: Any) -> Any:
    """Leaky ReLU or SiLU."""
    if xp is not np:
        return xp.nn.functional.leaky_relu(x, LEAK) if kinked else xp.nn.functional.silu(x)
    return np.maximum(x, LEAK * x) if kinked else 0.5 * x * (1 + np.tanh(0.5 * x))


def with_head(
    p: Parameters, head: Head, emphasis: Array, reach: float, rng: np.random.Generator
) -> Parameters:
    """`p` plus a network that adds nothing yet, and whose natural size is `reach`."""
    features, outputs = p["read"].shape
    emphasis = emphasis[:SEEN_FEATURES]
    first = rng.normal(size=(len(emphasis) + 1, WIDTH)) / np.linalg.norm(emphasis)
    second = rng.normal(size=(WIDTH + 1, WIDTH)) / WIDTH**0.5
    first[-1] = second[-1] = 0
    if features > SEEN_FEATURES:
        p = p | {"head3": np.zeros((features, outputs))}
    return p | {
        "emphasis": emphasis[None],
        "head0": first,
        "head1": second,
        "head2": np.zeros((WIDTH + len(emphasis), outputs)),
        "output": reach * np.eye(outputs),
        head: np.ones((1, 1)),
    }


def with_last_layer(p: Parameters, weights: Array) -> Parameters:
    """`p` with outputs = [hidden layer, if there is one, features, 1] @ weights."""
    if "head0" not in p:
        return p | {"read": weights[:-1], "bias": weights[-1:]}
    reach = float(np.linalg.norm(p["output"], 2))
    head = np.pad(weights[:WIDTH] / reach, ((0, len(p["head2"]) - WIDTH), (0, 0)))
    changed = {"head2": head, "output": reach * np.eye(weights.shape[1])}
    if "head3" in p:
        changed["head3"] = np.zeros_like(weights[WIDTH:-1])
    return p | changed | {"read": weights[WIDTH:-1], "bias": weights[-1:]}


def remixed(p: Parameters, matrix: Array, offset: Array) -> Parameters:
    """The encoder whose outputs are the old ones @ matrix + offset."""
    changed = {name: p[name] @ matrix for name in ("read", "bias", "output") if name in p}
    return p | changed | {"bias": changed["bias"] + offset}
