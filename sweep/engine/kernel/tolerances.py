"""How large an error each state may take in a step.

It is relative to the state's size, down to a floor. Unless the user gives `atol`, the floor follows from
the run itself, so that a change of units changes no result.
"""

from collections.abc import Sequence
from math import inf

from sweep.engine.codegen.memory import Index
from sweep.engine.kernel.rosenbrock import Rosenbrock
from sweep.expressions import ONE, TIME, ZERO, Expr, select, walk
from sweep.expressions.functions import all_of, fma, maximum, minimum, sqrt
from sweep.expressions.traversal import rebuild

# A state far below its own peak may err by more than rtol, relatively, but by this factor at most ...
SHARE_OF_PEAK = 1e-2
MOST_LOOSENING = 100
# ... until it is negligible. One that amplifies itself never is: a trough decides when it next breaks out.
NEGLIGIBLE_SHARE = 1e-6
SHARE_FOR_TANGENTS = 0.1  # of the peak that counts, since a state's derivatives may be largest in its trough

# A state that rises from 0 has no scale of its own yet, and borrows one from the largest state. That must
# not swamp a state in much smaller units, so after the onset the same limit applies.
SHARE_OF_LARGEST = 1e-11
ONSET = 1e-3  # as a share of the run
BEYOND_ALL_UNITS = 1e-30  # as a share of the largest state. The end of a long cascade starts far below this

# The first transients are over in a moment yet take a third of the steps, and most of their error dies away.
EARLY = 1e-2  # as a share of the run
MOST_EARLY_LOOSENING = 20
# Later errors add up, as an oscillator's phase shows, so the tolerance tightens as a run grows long.
STEPS_TO_HALVE = 300
MOST_TIGHTENING = 300
TIGHTEST, LOOSEST = 1e-10, 1e-3  # unless the user asks for more

ROUNDING = 2e-15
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


def largest_of(sizes: Sequence[Expr]) -> Expr:
    """In four interleaved chains, which the processor overlaps."""
    return maximum(0, *(maximum(0, *sizes[first::4]) for first in range(4)))


class Tolerances:
    def __init__(self, stepper: Rosenbrock) -> None:
        self.stepper, self.lane, self.code = stepper, stepper.lane, stepper.code
        lane, size = self.lane, len(stepper.states)
        self._peaks = lane.carry(lane.memory.array(size))
        self._borrows, self._floors = lane.memory.array(2, size)
        self._onset_ends, self._loans_end, self._share = lane.memory.array(3)
        self.absolute = lane.memory.array(size, scratch=True)  # for the step just attempted
        self.of_tangents = lane.memory.array(size * bool(lane.column_count), scratch=True)
        self.rtol, self._largest, self._in_onset = lane.memory.array(3, scratch=True)
        self._is_amplifying = lane.flags(lane.system.self_amplifying)
        starts = lane.system.initial.items()
        self._may_start_at_zero = lane.flags(
            {name for name, start in starts if start is ZERO or not start.is_constant}
        )

    def reset(self) -> None:
        for i in self.code.each(len(self._peaks)):
            self.code.set(self._peaks[i], 0)

    def begin(self) -> None:
        self.code.set(self._loans_end, -inf)

    def restart(self, first_step: Expr) -> None:
        code, atol, end = self.code, self.lane.settings.atol, self.lane.plan.end
        code.set(self._onset_ends, TIME + select(end < inf, ONSET * end, first_step))
        # A stop soon after another, as at the end of a brief pulse, finds the states still on their way up.
        stands = code.keep(self._loans_end > TIME)
        code.set(self._loans_end, select(stands, self._loans_end, self._onset_ends))
        code.set(self._share, select(atol, 0, SHARE_OF_PEAK))
        for i in code.each(len(self._peaks)):
            self.note_peak(i)
            loan = select(self._peaks[i] | atol, 0, SHARE_OF_LARGEST)
            code.set(self._borrows[i], select(stands, self._borrows[i], loan))
            code.set(self._floors[i], atol + SMALLEST)

    def note_peak(self, i: int | Index) -> None:
        self.code.set(self._peaks[i], maximum(abs(self.lane.states[i]), self._peaks[i]))

    def allow_for_noise(self) -> None:
        """A state whose fluxes cancel is only rounding error, and no step is short enough to follow that."""
        stepper = self.stepper
        with self.code.when(~self.lane.settings.atol):
            for i, flux in enumerate(gross_fluxes(stepper.rates)):
                memory_span = minimum(1 / abs(stepper.jacobian.get((i, i), ZERO)), TIME)
                self.code.set(self._floors[i], maximum(ROUNDING * flux * memory_span, SMALLEST))

    def prepare(self) -> None:
        """Work out what the states' tolerances share, for the step just attempted."""
        code, wanted, end = self.code, self.lane.settings.rtol, self.lane.plan.end
        earliness = sqrt(select(end < inf, EARLY * end, 0) / (TIME + self.stepper.h))
        loosening = minimum(maximum(earliness, 1), MOST_EARLY_LOOSENING)
        tightening = minimum(fma(self.lane.steps, 1 / STEPS_TO_HALVE, 1), MOST_TIGHTENING)
        rtol = wanted * loosening / tightening
        code.set(self.rtol, minimum(maximum(rtol, minimum(wanted, TIGHTEST)), maximum(wanted, LOOSEST)))
        code.set(self._in_onset, self._onset_ends >= TIME + self.stepper.h)
        code.set(self._largest, largest_of([abs(value) for value in self.stepper.stages.point]))

    def update(self, i: int | Index) -> None:
        self.code.set(self.absolute[i], self._tolerance(i, self._own_scale(i)))
        if self.lane.column_count:
            self.code.set(self.of_tangents[i], self._tolerance(i, SHARE_FOR_TANGENTS * self._own_scale(i)))

    def least(self, i: int) -> Expr:
        """The tolerance of a state that has sunk to 0."""
        return fma(self.rtol, self._own_scale(i) * (NEGLIGIBLE_SHARE / SHARE_OF_PEAK), self._floors[i])

    def _tolerance(self, i: int | Index, own: Expr) -> Expr:
        size = self.stepper.stages.size(i)
        may_borrow = ONE if isinstance(i, Index) else self._may_start_at_zero(i)
        borrowed = may_borrow * self._borrows[i] * self._largest
        lasting = select(self._is_amplifying(i), 0, BEYOND_ALL_UNITS / SHARE_OF_LARGEST)
        unlimited = select(self._in_onset | ~self._peaks[i], 1, lasting)
        relief = fma(unlimited, borrowed, minimum(MOST_LOOSENING * size, own + borrowed))
        return fma(self.rtol, fma(own, NEGLIGIBLE_SHARE / SHARE_OF_PEAK, size + relief), self._floors[i])

    def _own_scale(self, i: int | Index) -> Expr:
        return select(self._is_amplifying(i), 0, self._share * self._peaks[i])

    @property
    def cover_the_step(self) -> Expr:
        """Whether no state has moved by more than its tolerance."""
        stages = self.stepper.stages
        moves = zip(stages.start, stages.end, self.absolute, strict=True)
        return all_of(abs(end - start) <= tolerance for start, end, tolerance in moves)

    @property
    def scales(self) -> list[Expr]:
        """For each state, the size against which it counts as having vanished. One that rises has not."""
        moves = zip(self.lane.states, self.stepper.stages.end, self._peaks, strict=True)
        return [
            maximum(abs(state), select(self._is_amplifying(i) & (end > state), 0, NEGLIGIBLE_SHARE * peak))
            for i, (state, end, peak) in enumerate(moves)
        ]
