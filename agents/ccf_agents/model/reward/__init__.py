"""The cost that explains the rollouts' rewards."""
