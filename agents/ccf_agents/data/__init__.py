"""Rollouts: collecting, importing and storing them."""
