"""Formulas of the state, looked at within a step. The step's error control does not see them by itself."""

from collections.abc import Sequence
from math import inf, prod

from sweep.engine.kernel.rosenbrock import Rosenbrock
from sweep.expressions import TIME, Expr, gradients, select, walk
from sweep.expressions.functions import dot, is_finite

PROBE = 0.8090169943749475  # irrational, so that no periodic formula looks smooth by coincidence
FINEST = 1e-4  # as a share of the run: a formula with a pole is never resolved, and must not stall it


def is_linear(formula: Expr, moving: Sequence[Expr]) -> bool:
    return set(moving).isdisjoint(walk(gradients([formula], moving)[0].values()))


def at_even_fractions(stepper: Rosenbrock, formula: Expr, count: int) -> list[Expr]:
    inside = [stepper.within([formula], i / (count - 1))[0] for i in range(1, count - 1)]
    return stepper.code.keep_all([formula, *inside, *stepper.at_end([formula])])


def roughness(stepper: Rosenbrock, formula: Expr, values: Sequence[Expr], tolerance: Expr) -> Expr:
    """How far the polynomial through evenly spaced values misses the formula, in tolerances, squared."""
    nodes = [i / (len(values) - 1) for i in range(len(values))]
    weights = [prod((PROBE - other) / (node - other) for other in nodes if other != node) for node in nodes]
    miss = (dot(weights, values) - stepper.within([formula], PROBE)[0]) / tolerance
    end = stepper.lane.plan.end
    return select(is_finite(miss) & (stepper.h > FINEST * select(end < inf, end, TIME)), miss * miss, 0)
