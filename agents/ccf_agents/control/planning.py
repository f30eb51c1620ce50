"""Which planner a problem and a cost call for."""

from ccf_agents.control.costs import CostFunction, QuadraticCost
from ccf_agents.control.linear import LinearPlanner
from ccf_agents.control.nonlinear import NonlinearPlanner
from ccf_agents.control.problem import Planner, Problem
from ccf_agents.control.settings import ControlSettings
from ccf_agents.statespace import LinearDynamics


def make_planner(problem: Problem, cost: CostFunction, settings: ControlSettings) -> Planner:
    """One programme per step where that is exact; a search too where local minima are likely."""
    bowl = isinstance(cost, QuadraticCost) and not problem.periodic
    if bowl and isinstance(cost, QuadraticCost) and isinstance(problem.dynamics, LinearDynamics):
        return LinearPlanner(problem, cost)
    return NonlinearPlanner(
        problem,
        cost,
        iterations=settings.iterations,
        tolerance=settings.tolerance,
        samples=0 if bowl else settings.samples,
        seed=settings.seed,
    )
