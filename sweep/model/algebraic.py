"""Algebraic rules: which variable each determines, and its closed form where it has one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from sweep.errors import InputError
from sweep.expressions import ZERO, Expr, derivative, names_in, substitute, symbol
from sweep.expressions.operations import LOGICAL
from sweep.expressions.traversal import dependents
from sweep.model.equations import Model, resolve


def match_variables(model: Model, residuals: Sequence[Expr], free: Sequence[str]) -> Model:
    """Give each rule one of the free variables, by bipartite matching.

    Where there is a choice, a variable with no value of its own is taken first, and one that events set last.
    """
    if not residuals:
        return model
    from scipy.optimize import linear_sum_assignment

    assigned = {name for event in model.events for name in event.assignments}
    reluctance = [(name in model.initial) + 2.0 * (name in assigned) for name in free]
    involved = [names_in([residual]) for residual in substitute(residuals, resolve(model.rules))]
    impossible = 4.0 * len(residuals)
    costs = [np.where(np.isin(free, names), reluctance, impossible) for names in involved]
    rows, columns = linear_sum_assignment(np.array(costs))
    matched = {row: free[column] for row, column in zip(rows, columns, strict=True)}
    for row, names in enumerate(involved):
        if matched.get(row) not in names:
            raise InputError(
                f"The model is overdetermined: the algebraic rule on {', '.join(names) or 'numbers'} has no "
                "variable left to determine. One must be neither constant nor set by a rule or reaction."
            )
    return replace(model, algebraic_rules={name: residuals[row] for row, name in matched.items()})


def solve_linear_rules(model: Model) -> Model:
    """Turn each algebraic rule that is linear in its variable into an assignment rule."""
    rules, remaining = dict(model.rules), dict(model.algebraic_rules)
    while solved := _next_solution(remaining, rules):
        name, rules[name] = solved
        del remaining[name]
    closed = model.algebraic_rules.keys() - remaining.keys()
    initial = {name: value for name, value in model.initial.items() if name not in closed}
    return replace(model, initial=initial, rules=rules, algebraic_rules=remaining)


def _next_solution(residuals: Mapping[str, Expr], rules: Mapping[str, Expr]) -> tuple[str, Expr] | None:
    if not residuals:
        return None
    resolved = substitute(list(residuals.values()), resolve(rules))
    for name, residual in zip(residuals, resolved, strict=True):
        variable = symbol(name)
        slope = derivative(residual, variable)
        # A step has derivative 0, so the slope alone does not show it.
        steps = any(node.op in {*LOGICAL, "floor"} for node in dependents([residual], [variable]))
        if slope is ZERO or steps or name in names_in([slope]):
            continue
        # In a coupled system a slope may pass through 0 although the system as a whole stays solvable.
        if slope.is_constant or residuals.keys() & names_in([residual]) == {name}:
            return name, -substitute([residual], {variable: ZERO})[0] / slope
    return None
