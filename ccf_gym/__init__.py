"""Gymnasium envs whose true state, true model and near-optimal controller are known.

Importing the package registers the ids in `ENV_IDS`.
"""

from ccf_gym.env import CCFEnv
from ccf_gym.own_plants import from_functions, from_matrices
from ccf_gym.registry import ENV_IDS
from ccf_gym.registry import register as _register
from ccf_gym.systems.canonical import to_canonical

__all__ = ["ENV_IDS", "CCFEnv", "from_functions", "from_matrices", "to_canonical"]

_register()
