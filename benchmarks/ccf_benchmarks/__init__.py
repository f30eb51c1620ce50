"""Scoring against the truth, baselines, and the `ccf-bench` command."""

from typing import TYPE_CHECKING

from ccf_agents.lazy import lazy_names

if TYPE_CHECKING:
    from ccf_benchmarks.filming import film_spring
    from ccf_benchmarks.oracle import Oracle
    from ccf_benchmarks.pendulum_optimum import PendulumOptimum
    from ccf_benchmarks.scoring import cost_ratio, episode_costs, score_model
    from ccf_benchmarks.trivial_agents import IdleAgent, RandomAgent

__all__ = [
    "IdleAgent",
    "Oracle",
    "PendulumOptimum",
    "RandomAgent",
    "cost_ratio",
    "episode_costs",
    "film_spring",
    "score_model",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "IdleAgent": "trivial_agents",
        "Oracle": "oracle",
        "PendulumOptimum": "pendulum_optimum",
        "RandomAgent": "trivial_agents",
        "cost_ratio": "scoring",
        "episode_costs": "scoring",
        "film_spring": "filming",
        "score_model": "scoring",
    },
)
