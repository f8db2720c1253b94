"""Whether a step is good enough, and how long the next should be."""

import os
from math import inf

from sweep.engine.codegen.elementary import rough_power
from sweep.engine.kernel.rosenbrock import Rosenbrock, Stages
from sweep.engine.outcome import Status
from sweep.expressions import ONE, TIME, Expr, select
from sweep.expressions.functions import all_of, dot, equal, fma, is_finite, is_nan, maximum, minimum

_T = lambda name, value: float(os.environ.get(name, value))
SAFETY = _T("SAFETY", 0.9)
MOST_GROWTH = _T("GROWTH", 8.0)
MOST_SHRINKAGE = _T("SHRINK", 0.1)
# Errors are relative down to this share of a state's own peak so far.
SHARE_OF_PEAK = _T("PEAK", 1e-6)
SHARE_OF_LARGEST = _T("LARGEST", 1e-6)
CURVE = _T("CURVE", 1 / 128)
CURVE_FLOOR = _T("CURVE_FLOOR", 1e-3)


class Control:
    def __init__(self, stepper: Rosenbrock) -> None:
        self.stepper = stepper
        self.lane, self.code = lane, code = stepper.lane, stepper.code
        self.h, self._restarted_at, self._was_rejected, self._curve_weight = lane.memory.array(4)
        self._peaks, self._borrows = (lane.carry(lane.memory.array(len(lane.states))) for _ in range(2))
        self._tolerances = lane.memory.array(len(lane.states), scratch=True)
        self.error = code.memory.variable(scratch=True)  # squared, as a multiple of the tolerance

    def prepare(self) -> None:
        self.code.set(self._curve_weight, self.lane.settings.rtol**0.2 * CURVE)

    def reset(self) -> None:
        for i in self.code.each(len(self._peaks)):
            self.code.set(self._peaks[i], 0)

    def begin(self) -> None:
        self.code.set(self.h, 0)

    def restart(self) -> None:
        code, lane = self.code, self.lane
        code.assign([self._restarted_at, self._was_rejected], [TIME, 0])
        for i in code.each(len(self._peaks)):
            code.set(self._peaks[i], maximum(abs(lane.states[i]), self._peaks[i]))
            code.set(self._borrows[i], select(self._peaks[i], 0, SHARE_OF_LARGEST))
        with code.when(equal(self.h, 0)):
            diagonal = [abs(slope) for (row, column), slope in self.stepper.jacobian.items() if row == column]
            h = minimum(1 / maximum(0, *diagonal), 1e-3 * lane.plan.end)
            code.set(self.h, select((h > 0) & (h < inf), h, 1e-6))

    def judge_states(self) -> None:
        lane, stages, settings = self.lane, self.stepper.stages, self.lane.settings
        sizes = [maximum(abs(start), abs(end)) for start, end in zip(stages.start, stages.end, strict=True)]
        largest = maximum(1e-290, *sizes)
        for i, size in enumerate(sizes):
            floor = dot([SHARE_OF_PEAK, self._borrows[i]], [self._peaks[i], largest], 1e-290)
            absolute = select(settings.atol, settings.atol, settings.rtol * floor)
            self.code.set(self._tolerances[i], fma(settings.rtol, size, absolute))
        dips = [lane.bounded(state, end) - end for state, end in zip(lane.states, stages.end, strict=True)]
        errors = [maximum(dip, self._local_error(stages, i)) for i, dip in enumerate(dips)]
        self.code.set(
            self.error, _mean_square([e / t for e, t in zip(errors, self._tolerances, strict=True)])
        )

    def judge_tangents(self, stages: Stages) -> None:
        rtol = self.lane.settings.rtol
        ratios = [
            self._local_error(stages, i)
            / fma(rtol, maximum(abs(stages.start[i]), abs(stages.end[i])), tolerance)
            for i, tolerance in enumerate(self._tolerances)
        ]
        self.include(_mean_square(ratios))

    def include(self, error: Expr) -> None:
        """Let another error, squared, count if it is worse. NaN is worst."""
        self.code.set(self.error, select(is_nan(error), inf, maximum(error, self.error)))

    @property
    def is_accepted(self) -> Expr:
        return self.error <= 1

    @property
    def has_barely_moved(self) -> Expr:
        stages = self.stepper.stages
        changes = (abs(end - start) for start, end in zip(stages.start, stages.end, strict=True))
        return all_of(
            change <= tolerance for change, tolerance in zip(changes, self._tolerances, strict=True)
        )

    @property
    def scales(self) -> list[Expr]:
        """For each state, the size against which it counts as having vanished."""
        return [tolerance / self.lane.settings.rtol for tolerance in self._tolerances]

    def note_peaks(self) -> None:
        for i in self.code.each(len(self._peaks)):
            self.code.set(self._peaks[i], maximum(abs(self.lane.states[i]), self._peaks[i]))

    def adapt(self) -> None:
        lane, tried = self.lane, self.stepper.h
        ideal = SAFETY * rough_power(minimum(self.error, 1e300), -1 / 10)
        factor = minimum(maximum(ideal, MOST_SHRINKAGE), select(self._was_rejected, 1, MOST_GROWTH))
        # A step that a stop cut short says nothing against the longer one that was planned.
        was_cut_short = self.is_accepted & (tried < self.h)
        self.code.set(self.h, maximum(factor * tried, select(was_cut_short, self.h, 0)))
        self.code.set(self._was_rejected, ~self.is_accepted)
        elapsed = TIME - self._restarted_at
        with self.code.when(self._was_rejected & (self.h < fma(2.0**-52, elapsed, 1e-100))):
            lane.end(
                select(is_finite(self.error) | (elapsed > 0), Status.STEP_TOO_SMALL, Status.NOT_FINITE), ONE
            )

    def _local_error(self, stages: Stages, i: int) -> Expr:
        """The error at the step's end, or that of the dense output if it is larger.

        A fast state that follows slow ones lands right however long the step, so only the size of the
        curve's highest term shows whether it is also right in between.
        """
        return maximum(self._curve_weight * abs(stages.curve[-1][i]), abs(stages.error[i]))


def _mean_square(ratios: list[Expr]) -> Expr:
    return dot(ratios, ratios) * (1 / max(len(ratios), 1))
