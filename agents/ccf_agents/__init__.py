"""Learn a world model from rollouts, and control with it."""

from typing import TYPE_CHECKING

from ccf_agents.lazy import lazy_names

if TYPE_CHECKING:
    from ccf_agents.control.agent import MPCAgent
    from ccf_agents.data.collection import collect
    from ccf_agents.data.importing import import_recordings
    from ccf_agents.data.pixels import pixel_env
    from ccf_agents.data.rollouts import Rollouts
    from ccf_agents.data.shrinking import shrink
    from ccf_agents.export import LatentObservation, to_state_space
    from ccf_agents.model.fitting import fit
    from ccf_agents.model.linearization import modes
    from ccf_agents.model.quality import FitWarning
    from ccf_agents.model.settings import FitSettings
    from ccf_agents.model.world_model import WorldModel
    from ccf_agents.report.judging import judge

__all__ = [
    "FitSettings",
    "FitWarning",
    "LatentObservation",
    "MPCAgent",
    "Rollouts",
    "WorldModel",
    "collect",
    "fit",
    "import_recordings",
    "judge",
    "modes",
    "pixel_env",
    "shrink",
    "to_state_space",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "FitSettings": "model.settings",
        "FitWarning": "model.quality",
        "LatentObservation": "export",
        "MPCAgent": "control.agent",
        "Rollouts": "data.rollouts",
        "WorldModel": "model.world_model",
        "collect": "data.collection",
        "fit": "model.fitting",
        "import_recordings": "data.importing",
        "judge": "report.judging",
        "modes": "model.linearization",
        "pixel_env": "data.pixels",
        "shrink": "data.shrinking",
        "to_state_space": "export",
    },
)
