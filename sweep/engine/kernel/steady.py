"""Whether a run has come to rest. It gets there by integrating, so it keeps its basin and its totals."""

from collections.abc import Sequence

from sweep.engine.kernel.rosenbrock import Rosenbrock
from sweep.expressions import TIME, Expr, select, walk
from sweep.expressions.functions import all_of, fma, maximum
from sweep.expressions.traversal import rebuild

BALANCE = 1e-13  # of a state's net rate to its gross flux; a few hundred rounding errors
TANGENT_BALANCE = 1e-10


def _gross(rates: Sequence[Expr]) -> list[Expr]:
    """What the rates would be if no two of their terms cancelled."""
    gross: dict[Expr, Expr] = {}
    for node in walk(rates):
        parts = [gross[arg] for arg in node.args]
        if node.op in ("add", "sub"):
            gross[node] = parts[0] + parts[1]
        elif node.op == "mul":
            gross[node] = rebuild(node, parts)
        elif node.op == "select":
            gross[node] = select(node.args[0], *parts[1:])
        else:
            gross[node] = parts[0] if node.op == "neg" else abs(node)
    return [gross[rate] for rate in rates]


def is_at_rest(stepper: Rosenbrock, scales: Sequence[Expr]) -> Expr:
    """Every rate is as near 0 as rounding, or a negligible change in the states, would make it."""
    lane, code, rates = stepper.lane, stepper.code, stepper.rates
    fluxes = _gross(rates)
    for (row, column), slope in stepper.jacobian.items():
        fluxes[row] = fma(abs(slope), scales[column], fluxes[row])
    fluxes = code.keep_all(fluxes)
    changes = [
        maximum(abs(drift) * TIME, abs(rate)) for rate, drift in zip(rates, stepper.drift, strict=True)
    ]
    rests = lane.memory.variable()
    code.set(rests, all_of(change <= BALANCE * flux for change, flux in zip(changes, fluxes, strict=True)))
    with code.when(rests):
        for _ in lane.columns():
            slopes = lane.tangents(rates, fixed=[TIME])
            sizes = [gross + flux for gross, flux in zip(_gross(slopes), fluxes, strict=True)]
            balances = (
                abs(slope) <= TANGENT_BALANCE * size for slope, size in zip(slopes, sizes, strict=True)
            )
            code.set(rests, rests & all_of(balances))
    return rests
