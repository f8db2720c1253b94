"""The slope of x^h near x = 0, for h under 1.

A state that is used up at such a rate sinks far below its tolerance, where the slope is all but infinite.
Steps overshoot to 0, bounce back, and stay short for ever. With the slope taken at a level under the
tolerance, the bounces stay that small however long the step. The rates themselves are not changed.
"""

from collections.abc import Callable, Iterator, Sequence
from math import inf

from sweep.engine.kernel.constants import Constants
from sweep.engine.kernel.lane import Lane
from sweep.engine.system.signs import LOWEST
from sweep.expressions import ZERO, Expr, select, substitute, walk
from sweep.expressions.functions import maximum
from sweep.expressions.graph import as_expr
from sweep.expressions.traversal import rebuild


def _roots_of(state: Expr, rate: Expr) -> Iterator[Expr]:
    for node in walk([rate]):
        if node.op in ("pow", "sqrt") and substitute(node.args, {state: ZERO, LOWEST: ZERO})[0] is ZERO:
            yield node


class Roots:
    """Those in a state's own rate that vanish with it."""

    def __init__(self, lane: Lane, constants: Constants, rates: Sequence[Expr]) -> None:
        self.lane, self._constants = lane, constants
        self._levels: dict[int, Expr] = {}  # by the state's position
        self._raised: dict[Expr, Expr] = {}
        if lane.column_count:
            return  # tangents are solved with the same matrix, and need it exact
        for i, (state, rate) in enumerate(zip(lane.states, rates, strict=True)):
            for root in _roots_of(state, rate):
                base, exponent = (*root.args, as_expr(0.5))[:2]
                (least,) = substitute([base], {state: self._levels.setdefault(i, lane.memory.variable())})
                is_steep = (exponent > 0) & (exponent < 1)
                for node, floor in ((base, least), (root, rebuild(root, [least, *root.args[1:]]))):
                    raised = maximum(select(is_steep, floor, -inf), self._raised.get(node, node))
                    self._raised[node] = select(node < 0, node, raised)  # another branch may use the base

    def blunted(self, slopes: Sequence[Expr]) -> list[Expr]:
        return substitute(slopes, self._raised)

    def begin(self) -> None:
        self.lane.code.assign(self._levels.values(), [0] * len(self._levels))

    def set_levels(self, level_of: Callable[[int], Expr]) -> None:
        if self._levels:
            self.lane.code.assign(self._levels.values(), map(level_of, self._levels))
            self._constants.refresh()
