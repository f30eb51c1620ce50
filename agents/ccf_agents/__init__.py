"""Learn a world model from rollouts, and control with it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ccf_agents.control.agent import MPCAgent
    from ccf_agents.data.collection import collect
    from ccf_agents.data.pixels import pixel_env
    from ccf_agents.data.rollouts import Rollouts
    from ccf_agents.export import LatentObservation, to_state_space
    from ccf_agents.linearization import modes
    from ccf_agents.model.fitting import fit
    from ccf_agents.model.settings import FitSettings
    from ccf_agents.model.world_model import WorldModel
    from ccf_agents.report.judging import judge

__all__ = [
    "FitSettings",
    "LatentObservation",
    "MPCAgent",
    "Rollouts",
    "WorldModel",
    "collect",
    "fit",
    "judge",
    "modes",
    "pixel_env",
    "to_state_space",
]

# Names load on first use, so that `ccf --help` does not wait for torch.
_MODULES = {
    "FitSettings": "model.settings",
    "LatentObservation": "export",
    "MPCAgent": "control.agent",
    "Rollouts": "data.rollouts",
    "WorldModel": "model.world_model",
    "collect": "data.collection",
    "fit": "model.fitting",
    "judge": "report.judging",
    "modes": "linearization",
    "pixel_env": "data.pixels",
    "to_state_space": "export",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
