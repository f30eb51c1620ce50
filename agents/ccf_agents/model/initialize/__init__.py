"""Starts that need no gradient steps, and the structure that they find: delay and order."""
