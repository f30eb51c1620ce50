from .filming import film_spring
from .oracle import Oracle
from .pendulum_optimum import PendulumOptimum
from .scoring import cost_ratio, episode_costs, score_model
from .trivial_agents import IdleAgent, RandomAgent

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
