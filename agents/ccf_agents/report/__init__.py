"""Judge a model without ground truth, and write pages about it."""
