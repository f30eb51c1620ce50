"""Gymnasium envs whose true state, true model and near-optimal controller are known.

Importing the package registers the ids in `ENV_IDS`.
"""

from ccf_gym.env import CCFEnv
from ccf_gym.own_plants import from_functions, from_matrices
from ccf_gym.registry import ENV_IDS, register

__all__ = ["ENV_IDS", "CCFEnv", "from_functions", "from_matrices"]

register()
