"""`ccf-bench live`: the agent on a simulated rig, its checks of health, and its C twin."""
