"""Which planner a problem and a cost call for."""

from dataclasses import replace

from ccf_agents.control.linear import LinearPlanner
from ccf_agents.control.nonlinear import NonlinearPlanner
from ccf_agents.control.problem import Planner, Problem
from ccf_agents.control.settings import ControlSettings
from ccf_agents.core.costs import CostFunction, QuadraticCost
from ccf_agents.core.dynamics import LinearDynamics


def make_planner(problem: Problem, cost: CostFunction, settings: ControlSettings) -> Planner:
    """One programme per step where that is exact; a search too where local minima are likely."""
    if not isinstance(cost, QuadraticCost) or problem.periodic:
        return NonlinearPlanner(problem, cost, settings)
    if isinstance(problem.dynamics, LinearDynamics):
        return LinearPlanner(problem, cost)
    return NonlinearPlanner(problem, cost, replace(settings, samples=0))
