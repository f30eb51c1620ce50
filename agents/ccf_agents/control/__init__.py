"""Costs, state estimation, planners and the agent. Numpy only."""
