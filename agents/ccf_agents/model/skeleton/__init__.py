"""Rigid parts and their joints, found in frames without labels."""
