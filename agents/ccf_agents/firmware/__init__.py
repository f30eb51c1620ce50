"""A controller for a microcontroller: C source, and the same steps in Python."""
