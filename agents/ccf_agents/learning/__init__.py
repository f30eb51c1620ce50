"""`learn`: explore, fit, choose and judge in one call."""
