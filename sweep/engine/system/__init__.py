"""A model and what a study does to it, flattened to the formulas that a kernel evaluates."""
