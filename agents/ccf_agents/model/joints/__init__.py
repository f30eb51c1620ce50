"""Fitting a mechanism to its measured joints."""
