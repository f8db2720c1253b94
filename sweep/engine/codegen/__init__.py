"""Formulas and control flow to machine code. Knows nothing of models or integrators."""
