"""From pixels to control on one plant, beside PPO, doing nothing and the oracle."""
