"""Ways to improve an encoder beyond its closed form. Only `trainer` and `distil` load torch."""
