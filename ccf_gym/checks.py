"""Checks of what users pass in. Each error names the value and what is allowed."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from ccf_gym.arrays import Array


def one_of(name: str, value: object, allowed: Collection[object]) -> None:
    if value not in list(allowed):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}")


def integer(name: str, value: object, low: int, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    number(name, value, low, high)


def number(name: str, value: object, low: float = 0, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number; got {value!r}")
    if not (math.isfinite(value) and low <= float(value) <= high):
        allowed = f"finite and at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {allowed}; got {value!r}")


def positive(**values: float) -> None:
    for name, value in values.items():
        if isinstance(value, Real) and value <= 0:
            raise ValueError(f"{name} must be greater than 0; got {value!r}")
        number(name, value)


def finite_array(name: str, value: object, *shapes: tuple[int, ...]) -> Array:
    """A float64 copy of `value`, which must have one of `shapes` if any are given."""
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be an array of real numbers; got {value!r}") from None
    if shapes and array.shape not in shapes:
        allowed = " or ".join(map(str, shapes))
        raise ValueError(f"{name} must have shape {allowed}; got shape {array.shape}")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise ValueError(f"{name} must be finite, without NaN or inf; got {value!r}")
    return array
