"""A world model as one file of named arrays."""

import hashlib
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from ccf_agents.core.costs import cost_from_arrays
from ccf_agents.limits import MAX_IMAGE_SIDE, MAX_INPUTS, MAX_ORDER, MAX_SIGNALS, check_count
from ccf_agents.model.features import FrontEnd
from ccf_agents.model.layout import Layout, Parameters
from ccf_agents.model.provenance import Provenance
from ccf_agents.model.quality import Quality
from ccf_agents.model.settings import MAX_DELAY
from ccf_agents.model.units import Units
from ccf_agents.model.world_model import WorldModel
from ccf_agents.storage import PathLike, read_arrays, write_arrays

if TYPE_CHECKING:
    from torch.nn import Module

KIND, FORMAT_VERSION = "model", 1


def save_model(model: WorldModel, path: PathLike) -> None:
    embedding = model._front_end.embedding
    groups: dict[str, Parameters] = {
        "front_end": model._front_end.parameters,
        "own_encoder": {} if embedding is None else embedding.to_arrays(),
        "encoder": model._encoder,
        "dynamics": model._dynamics,
        "units": vars(model._units),
        "seen": model._seen,
        "cost": {} if model.cost is None else model.cost.to_arrays(),
        "bounds": dict(zip(("low", "high"), model.action_bounds, strict=True)),
    }
    arrays = {
        f"{g}/{name}": np.asarray(v) for g, group in groups.items() for name, v in group.items()
    }
    meta = {
        "observation_shape": model.observation_shape,
        "dt": model.dt,
        "view": model.view,
        "own_encoder": embedding is not None,
        "digest": _digest(arrays),
        "layout": asdict(model._layout),
        "quality": asdict(model.quality),
        "provenance": asdict(model.provenance),
    }
    write_arrays(path, KIND, FORMAT_VERSION, arrays, meta)


def load_model(path: PathLike, encoder: "Module | None") -> WorldModel:
    _, arrays, meta = read_arrays(path, KIND, FORMAT_VERSION)
    if bool(meta.get("own_encoder")) != (encoder is not None):
        raise ValueError(
            f"{path} was fitted with your own encoder, whose weights it holds but not its code: "
            "pass a new one of the same shape, as WorldModel.load(path, encoder=module)"
            if encoder is None
            else f"{path} was not fitted with an encoder of your own, so pass none"
        )
    if meta.get("digest") != _digest(arrays):
        raise ValueError(f"{path} is damaged: its arrays are not the ones that were saved")
    try:
        model = _model(arrays, _tuples(meta), encoder)
        _exercise(model)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"{path} does not hold a valid model: {error!r}") from error
    return model


def _model(arrays: Parameters, meta: dict[str, Any], encoder: "Module | None") -> WorldModel:
    def group(name: str) -> Parameters:
        return {k.partition("/")[2]: v for k, v in arrays.items() if k.startswith(f"{name}/")}

    embedding = None
    if encoder is not None:
        from ccf_agents.model.own_encoder import OwnEncoder

        embedding = OwnEncoder.restored(encoder, group("own_encoder"))
    return WorldModel(
        observation_shape=_checked_shape(meta["observation_shape"]),
        action_bounds=(arrays["bounds/low"], arrays["bounds/high"]),
        dt=meta["dt"],
        view=meta["view"],
        cost=cost_from_arrays(group("cost")) if group("cost") else None,
        quality=Quality(**meta["quality"]),
        provenance=Provenance(**meta["provenance"]),
        _front_end=FrontEnd(group("front_end"), embedding),
        _encoder=group("encoder"),
        _layout=_checked_layout(Layout(**meta["layout"])),
        _dynamics=group("dynamics"),
        _units=Units(**group("units")),
        _seen=group("seen"),
    )


def _digest(arrays: Parameters) -> str:
    parts = (name.encode() + arrays[name].tobytes() for name in sorted(arrays))
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def _checked_layout(layout: Layout) -> Layout:
    check_count("the number of inputs", layout.inputs, MAX_INPUTS)
    check_count("the sum of the orders", sum(layout.orders), MAX_ORDER)
    check_count("the smallest order", min(layout.orders), MAX_ORDER)
    check_count("outputs", layout.outputs, MAX_ORDER)
    check_count("lags", layout.lags, 2 * MAX_ORDER, minimum=0)
    check_count("delay", layout.delay, MAX_DELAY, minimum=0)
    return layout


def _checked_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) not in (1, 3) or np.prod(shape, dtype=float) > 16 * MAX_IMAGE_SIDE**2:
        raise ValueError(f"observations cannot have the shape {shape}")
    return tuple(check_count("an observation's size", n, MAX_SIGNALS) for n in shape)


def _exercise(model: WorldModel) -> None:
    """Use every part once, so that arrays which do not fit together fail now and not later."""
    frames = np.zeros((1, *model.observation_shape), dtype=np.uint8)
    model.inspect(frames)
    latent = model.filter(frames, model.action_bounds[0][None])
    model.step(latent + 0 * model.sensor.prior_mean, model.action_bounds[1])
    if model.cost is not None:
        model.reward(latent, model.action_bounds[1])


def _tuples(value: Any) -> Any:
    """JSON's lists as the tuples that they were."""
    if isinstance(value, dict):
        return {name: _tuples(each) for name, each in value.items()}
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
