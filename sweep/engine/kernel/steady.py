"""Whether a run has come to rest. It gets there by integrating, so it keeps its basin and its totals."""

from collections.abc import Sequence

from sweep.engine.kernel.rosenbrock import Rosenbrock
from sweep.engine.kernel.tolerances import gross_fluxes
from sweep.expressions import TIME, Expr, substitute
from sweep.expressions.functions import all_of, equal, fma, maximum

BALANCE = 1e-13  # of a state's net rate to its gross flux; a few hundred rounding errors
TANGENT_BALANCE = 1e-10
FAR_FUTURE = 1e12


def is_at_rest(stepper: Rosenbrock, scales: Sequence[Expr]) -> Expr:
    """Every rate is as near 0 as rounding, or a negligible change in the states, would make it."""
    lane, code, rates = stepper.lane, stepper.code, stepper.rates
    fluxes = gross_fluxes(rates)
    for (row, column), slope in stepper.jacobian.items():
        fluxes[row] = fma(abs(slope), scales[column], fluxes[row])
    fluxes = code.keep_all(fluxes)
    changes = [
        maximum(abs(drift) * TIME, abs(rate)) for rate, drift in zip(rates, stepper.drift, strict=True)
    ]
    rests = lane.memory.variable()
    code.set(rests, all_of(change <= BALANCE * flux for change, flux in zip(changes, fluxes, strict=True)))
    with code.when(rests):
        code.set(rests, _stays_so(stepper, fluxes))
        for _ in lane.columns():
            slopes = lane.tangents(list(lane.system.rates.values()), fixed=[TIME])
            sizes = [gross + flux for gross, flux in zip(gross_fluxes(slopes), fluxes, strict=True)]
            balances = (
                abs(slope) <= TANGENT_BALANCE * size for slope, size in zip(slopes, sizes, strict=True)
            )
            code.set(rests, rests & all_of(balances))
    return rests


def _stays_so(stepper: Rosenbrock, fluxes: Sequence[Expr]) -> Expr:
    """Equations that depend on time may be still now only because something has yet to begin."""
    unforeseen = [switch for switch in stepper.lane.system.switches if switch.slope is None]
    now = [equal(switch.live, switch.variable) for switch in unforeseen]
    now += (abs(rate) <= BALANCE * flux for rate, flux in zip(stepper.rates, fluxes, strict=True))
    later = substitute(now, {TIME: maximum(FAR_FUTURE, 1000 * TIME)})
    return all_of(then for then, present in zip(later, now, strict=True) if then is not present)
