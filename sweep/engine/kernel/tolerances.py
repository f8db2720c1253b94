"""How large an error each state may take in a step.

It is relative to the state's size, down to a floor. Unless the user gives `atol`, the floor follows from
the run itself, so that a change of units changes no result.
"""

import os
from collections.abc import Sequence
from math import inf

from sweep.engine.codegen.memory import Index
from sweep.engine.kernel.rosenbrock import Rosenbrock
from sweep.expressions import TIME, ZERO, Expr, select, walk
from sweep.expressions.functions import all_of, equal, floor, fma, maximum, minimum
from sweep.expressions.traversal import rebuild

_T = lambda name, value: float(os.environ.get(name, value))
SHARE_OF_PEAK = _T("PEAK", 1e-6)
SHARE_OF_PEAK_IF_AMPLIFYING = 1e-30  # what is left in a trough decides when the next outbreak comes

# A state that rises from 0 has no scale of its own yet, and borrows one from the largest state. That must
# not swamp a state in much smaller units, so after the onset it loosens the tolerance by a limited factor.
SHARE_OF_LARGEST = _T("LARGEST", 1e-9)
ONSET = _T("ONSET", 1e-3)  # as a share of the run
MOST_LOOSENING = _T("LOOSEN", 100)

# Errors add up, as an oscillator's phase shows, so the tolerance tightens as a run grows long.
STEPS_TO_HALVE = _T("HALVE", 300)
MOST_TIGHTENING = 30
TIGHTEST = 1e-13

ROUNDING = 2e-15
STEPS_BETWEEN_NOISE_CHECKS = 256
SMALLEST = 1e-290


def gross_fluxes(rates: Sequence[Expr]) -> list[Expr]:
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


class Tolerances:
    def __init__(self, stepper: Rosenbrock) -> None:
        self.stepper, self.lane, self.code = stepper, stepper.lane, stepper.code
        lane, size = self.lane, len(stepper.states)
        self._peaks = lane.carry(lane.memory.array(size))
        self._borrows, self._floors = lane.memory.array(2, size)
        self._onset_ends, self._share = lane.memory.array(2)
        self.absolute = lane.memory.array(size, scratch=True)  # for the step just attempted
        self.rtol, self._largest, self._loosening = lane.memory.array(3, scratch=True)
        self._is_amplifying = lane.flags(lane.system.self_amplifying)
        starts = lane.system.initial.items()
        self._may_start_at_zero = lane.flags(
            {name for name, start in starts if start is ZERO or not start.is_constant}
        )

    def reset(self) -> None:
        for i in self.code.each(len(self._peaks)):
            self.code.set(self._peaks[i], 0)

    def restart(self, first_step: Expr) -> None:
        code, atol, end = self.code, self.lane.settings.atol, self.lane.plan.end
        code.set(self._onset_ends, TIME + select(end < inf, ONSET * end, first_step))
        code.set(self._share, select(atol, 0, SHARE_OF_PEAK))
        for i in code.each(len(self._peaks)):
            self.note_peak(i)
            code.set(self._borrows[i], select(self._peaks[i] | atol, 0, SHARE_OF_LARGEST))
            code.set(self._floors[i], atol + SMALLEST)

    def note_peak(self, i: int | Index) -> None:
        self.code.set(self._peaks[i], maximum(abs(self.lane.states[i]), self._peaks[i]))

    def allow_for_noise(self) -> None:
        """A state whose fluxes cancel is only rounding error, and no step is short enough to follow that."""
        stepper, checks = self.stepper, (self.lane.steps + 1) * (1 / STEPS_BETWEEN_NOISE_CHECKS)
        with self.code.when(equal(checks, floor(checks)) & ~self.lane.settings.atol):
            for i, flux in enumerate(gross_fluxes(stepper.rates)):
                memory_span = minimum(1 / abs(stepper.jacobian.get((i, i), ZERO)), TIME)
                self.code.set(self._floors[i], maximum(ROUNDING * flux * memory_span, SMALLEST))

    def prepare(self) -> None:
        """Work out what the states' tolerances share, for the step just attempted."""
        code, wanted = self.code, self.lane.settings.rtol
        tightening = minimum(fma(self.lane.steps, 1 / STEPS_TO_HALVE, 1), MOST_TIGHTENING)
        code.set(self.rtol, maximum(wanted / tightening, minimum(wanted, TIGHTEST)))
        code.set(self._loosening, select(TIME < self._onset_ends, inf, MOST_LOOSENING))
        code.set(self._largest, 0)
        for i in code.each(len(self._peaks)):
            code.set(self._largest, maximum(abs(self.stepper.stages.end[i]), self._largest))

    def update(self, i: int | Index) -> None:
        size, peak = self.stepper.stages.size(i), self._peaks[i]
        share = select(
            self._is_amplifying(i), self._share * (SHARE_OF_PEAK_IF_AMPLIFYING / SHARE_OF_PEAK), self._share
        )
        borrowed = minimum(select(peak, self._loosening * size, inf), self._borrows[i] * self._largest)
        scale = fma(share, peak, size) + (
            borrowed if isinstance(i, Index) else borrowed * self._may_start_at_zero(i)
        )
        self.code.set(self.absolute[i], fma(self.rtol, scale, self._floors[i]))

    @property
    def cover_the_step(self) -> Expr:
        """Whether no state has moved by more than its tolerance."""
        stages = self.stepper.stages
        moves = zip(stages.start, stages.end, self.absolute, strict=True)
        return all_of(abs(end - start) <= tolerance for start, end, tolerance in moves)

    @property
    def scales(self) -> list[Expr]:
        """For each state, the size against which it counts as having vanished."""
        return [
            maximum(abs(state), SHARE_OF_PEAK * peak)
            for state, peak in zip(self.lane.states, self._peaks, strict=True)
        ]
