"""The information that experiments are expected to give, between bounds."""
