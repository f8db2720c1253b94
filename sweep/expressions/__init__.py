"""The expression graph: rates, Jacobians, observables and the integrator itself are all made of it."""

from sweep.expressions.derivatives import derivative, gradients, tangents
from sweep.expressions.graph import ONE, TIME, ZERO, Expr, Operand, constant, select, symbol
from sweep.expressions.traversal import evaluate, names_in, substitute, walk

__all__ = [
    "ONE",
    "TIME",
    "ZERO",
    "Expr",
    "Operand",
    "constant",
    "derivative",
    "evaluate",
    "gradients",
    "names_in",
    "select",
    "substitute",
    "symbol",
    "tangents",
    "walk",
]
