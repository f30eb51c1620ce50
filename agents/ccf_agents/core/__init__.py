"""What the learner and the controller share. Numpy and scipy only."""
