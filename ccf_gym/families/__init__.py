"""Families of worlds. Each is a function from the options and its own parameters to a `World`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from ccf_gym import checks
from ccf_gym.families import abstract, custom, mechanisms, nonlinear, physical
from ccf_gym.options import Options
from ccf_gym.scenes.look import Look
from ccf_gym.world import World

FAMILIES: dict[str, Callable[..., World]] = {
    "linear": abstract.linear,
    "unstable": abstract.unstable,
    "mass_spring": physical.mass_spring,
    "chain": physical.chain,
    "duffing": physical.duffing,
    "rigid_body": physical.rigid_body,
    "docking": physical.docking,
    "nonlinear": nonlinear.nonlinear,
    "cart_pole": mechanisms.cart_pole,
    "arm": mechanisms.arm,
    "acrobot": mechanisms.acrobot,
    "matrices": custom.matrices,
    "functions": custom.functions,
}


def build(family: str, kwargs: Mapping[str, Any]) -> tuple[World, Options]:
    """Split an env's keyword arguments into common options, a look, and the family's parameters."""
    checks.one_of("family", family, FAMILIES)
    common = [field.name for field in fields(Options)]
    own = list(inspect.signature(FAMILIES[family]).parameters)[1:]
    looks = [field.name for field in fields(Look)] if "look" in own else []
    own = [name for name in own if name != "look"]
    for name in kwargs:
        if name not in common + looks + own:
            allowed = ", ".join([*common, "render_mode", *looks, *own])
            raise TypeError(f"Unknown option {name!r}; this env takes {allowed}")
    options = Options(**{name: kwargs[name] for name in common if name in kwargs})
    parameters = {name: kwargs[name] for name in own if name in kwargs}
    if looks:
        parameters["look"] = Look(**{name: kwargs[name] for name in looks if name in kwargs})
    return FAMILIES[family](options, **parameters), options
