"""Typed parameters: frozen dataclasses that list, replace and store their own arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, ClassVar, Self


@dataclass(frozen=True, eq=False)
class Parameters:
    """Fields hold arrays, plain values, further `Parameters`, or tuples of these.

    An array's name is its path, such as "network.layers.0". While it trains it is a torch tensor,
    and while least squares moves it, it has a leading axis of trial values. The names of a
    subclass and of its fields are part of the model file's format.
    """

    KINDS: ClassVar[dict[str, type["Parameters"]]] = {}

    def __init_subclass__(cls) -> None:
        Parameters.KINDS[cls.__name__] = cls

    def arrays(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        _mapped(self, "", found.setdefault)
        return found

    def with_arrays(self, arrays: Mapping[str, Any]) -> Self:
        """A copy in which those of its arrays that are named are replaced."""
        changed: Self = _mapped(self, "", arrays.get)
        return changed


def outline(value: Any) -> Any:
    """All of `value` but its arrays, as JSON."""
    if isinstance(value, Parameters):
        return {type(value).__name__: {name: outline(part) for name, part in _parts(value)}}
    if isinstance(value, tuple):
        return [outline(part) for part in value]
    if value is None or isinstance(value, str | Real):
        return value
    return {"array" if hasattr(value, "shape") else "foreign": {}}


def rebuilt(outlined: Any, arrays: Mapping[str, Any], foreign: object, path: str = "") -> Any:
    """The value with this `outline` and these arrays. `foreign` is the part that has neither."""
    if isinstance(outlined, list):
        return tuple(rebuilt(v, arrays, foreign, f"{path}{k}.") for k, v in enumerate(outlined))
    if not isinstance(outlined, dict):
        return outlined
    ((kind, parts),) = outlined.items()
    if kind in ("array", "foreign"):
        return arrays[path[:-1]] if kind == "array" else foreign
    values = {name: rebuilt(v, arrays, foreign, f"{path}{name}.") for name, v in parts.items()}
    return Parameters.KINDS[kind](**values)


def _parts(value: Parameters) -> list[tuple[str, Any]]:
    return [(field.name, getattr(value, field.name)) for field in fields(value)]


def _mapped(value: Any, path: str, change: Callable[[str, Any], Any]) -> Any:
    """`value` with `change` applied to each array. Parts that do not change stay the same."""
    if isinstance(value, Parameters):
        pairs = {k: (v, _mapped(v, f"{path}{k}.", change)) for k, v in _parts(value)}
        changed = {name: new for name, (old, new) in pairs.items() if new is not old}
        return replace(value, **changed) if changed else value
    if isinstance(value, tuple):
        parts = tuple(_mapped(v, f"{path}{k}.", change) for k, v in enumerate(value))
        return value if all(new is old for new, old in zip(parts, value, strict=True)) else parts
    return change(path[:-1], value) if getattr(value, "shape", ()) != () else value
