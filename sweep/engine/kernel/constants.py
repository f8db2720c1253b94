"""What changes only at a stop is computed there, and not in every stage of every step."""

from collections.abc import Collection, Iterable, Sequence

from sweep.engine.kernel.lane import Lane
from sweep.expressions import ONE, TIME, Expr, substitute, walk
from sweep.expressions.graph import without_sign
from sweep.expressions.traversal import dependents, rebuild


def _still_parts(formulas: Sequence[Expr], moving_leaves: Collection[Expr]) -> list[Expr]:
    """The largest parts of the formulas that depend on none of the leaves, other than plain numbers."""
    moving = dependents(formulas, moving_leaves)
    operands = [*formulas, *(arg for node in walk(formulas) if node in moving for arg in node.args)]
    parts = (without_sign(node) for node in operands if node not in moving)
    return [part for part in dict.fromkeys(parts) if not part.is_constant]


def _factors_gathered(formulas: Sequence[Expr], moving_leaves: Collection[Expr]) -> list[Expr]:
    """Write each product as one constant times the rest, and share reciprocals among divisions."""
    moving = dependents(formulas, moving_leaves)
    factors: dict[Expr, tuple[Expr, Expr]] = {}
    for node in walk(formulas):
        operands = [factors[arg] for arg in node.args]
        if node not in moving:
            factors[node] = node, ONE
        elif node.op == "mul":
            (a, x), (b, y) = operands
            factors[node] = a * b, x * y
        elif node.op == "div":
            (a, x), (b, y) = operands
            factors[node] = a / b, x * (1 / y)
        elif node.op == "neg":
            factors[node] = operands[0][0], -operands[0][1]
        else:
            factors[node] = ONE, rebuild(node, [a * x for a, x in operands])
    return [factors[formula][0] * factors[formula][1] for formula in formulas]


class Constants:
    def __init__(self, lane: Lane) -> None:
        self.lane = lane
        self.refresh = lane.code.routine(self._refresh)
        self._variables: dict[Expr, Expr] = {}

    def hoist(self, formulas: Sequence[Expr], also_moving: Iterable[Expr] = ()) -> list[Expr]:
        """The same formulas, cheaper, but valid only between `refresh` and the next stop. No tangents."""
        moving = [TIME, *self.lane.states, *also_moving]
        formulas = _factors_gathered(formulas, moving)
        parts = [part for part in _still_parts(formulas, moving) if part.args and part not in self._variables]
        self._variables.update(zip(parts, self.lane.memory.array(len(parts)), strict=True))
        return substitute(formulas, self._variables)

    def _refresh(self) -> None:
        for part, variable in self._variables.items():  # in order, since later parts may use earlier ones
            self.lane.code.set(variable, part)
