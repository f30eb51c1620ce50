"""`ccf-bench mechanisms`: `learn`, told nothing, on jointed plants seen through a camera."""
