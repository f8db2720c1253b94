"""One model, many runs."""
