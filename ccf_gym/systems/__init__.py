"""Dynamics in controllable canonical form, and the algebra of that form."""

from ccf_gym.systems.base import System
from ccf_gym.systems.linear import LinearSystem

__all__ = ["LinearSystem", "System"]
