"""Scoring against the truth, baselines, and the `ccf-bench` command."""
