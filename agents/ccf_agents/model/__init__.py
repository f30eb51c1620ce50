"""The world model and how it is fitted."""
