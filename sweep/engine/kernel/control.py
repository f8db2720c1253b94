"""Whether a step is good enough, and how long the next should be."""

from collections.abc import Callable
from math import inf

from sweep.engine.codegen.elementary import rough_power
from sweep.engine.codegen.memory import Index
from sweep.engine.kernel.rosenbrock import Rosenbrock, Stages
from sweep.engine.kernel.tolerances import Tolerances
from sweep.engine.outcome import Status
from sweep.expressions import TIME, ZERO, Expr, select
from sweep.expressions.functions import equal, fma, is_finite, is_nan, maximum, minimum

SAFETY = 0.8
MOST_GROWTH = 8.0
MOST_SHRINKAGE = 0.1
# The most that a cubic can differ from a quartic whose highest coefficient is 1. Times rtol^(1/5), it stands
# for the next term, which is the quartic's own error.
CURVE = 1 / 128


class Control:
    def __init__(self, stepper: Rosenbrock) -> None:
        self.stepper = stepper
        self.lane, self.code = lane, code = stepper.lane, stepper.code
        self.h, self._restarted_at, self._was_rejected, self._curve_weight = lane.memory.array(4)
        self.tolerances = Tolerances(stepper)
        self.error = code.memory.variable(scratch=True)  # squared, as a multiple of the tolerance

    def begin(self) -> None:
        self.code.set(self.h, 0)
        self.code.set(self._curve_weight, CURVE * rough_power(self.lane.settings.rtol, 1 / 5))

    def restart(self) -> None:
        code, lane = self.code, self.lane
        code.assign([self._restarted_at, self._was_rejected], [TIME, 0])
        with code.when(equal(self.h, 0)):
            diagonal = [abs(slope) for (row, column), slope in self.stepper.jacobian.items() if row == column]
            h = minimum(1 / maximum(0, *diagonal), 1e-3 * lane.plan.end)
            code.set(self.h, select((h > 0) & (h < inf), h, 1e-6))
        self.tolerances.restart(self.h)

    def judge_states(self) -> None:
        lane, stages, tolerances = self.lane, self.stepper.stages, self.tolerances
        tolerances.prepare()

        def ratio(i: int | Index) -> Expr:
            tolerances.update(i)
            dip = lane.bounded(i, stages.end[i]) - stages.end[i]
            error = self._local_error(stages, i)
            return (error if dip is ZERO else maximum(dip, error)) / tolerances.absolute[i]

        self.code.set(self.error, self._mean_square(ratio))

    def judge_tangents(self, stages: Stages) -> None:
        def ratio(i: int | Index) -> Expr:
            tolerance = fma(self.tolerances.rtol, stages.size(i), self.tolerances.absolute[i])
            return self._local_error(stages, i) / tolerance

        self.include(self._mean_square(ratio))

    def include(self, error: Expr) -> None:
        """Let another error, squared, count if it is worse. NaN is worst."""
        self.code.set(self.error, select(is_nan(error), inf, maximum(error, self.error)))

    @property
    def is_accepted(self) -> Expr:
        return self.error <= 1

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
            lane.end(select(is_finite(self.error) | (elapsed > 0), Status.STEP_TOO_SMALL, Status.NOT_FINITE))

    def _local_error(self, stages: Stages, i: int | Index) -> Expr:
        """The error at the step's end, or that of the dense output if it is larger.

        A fast state that follows slow ones lands right however long the step, so only the size of the
        curve's highest term shows whether it is also right in between.
        """
        return maximum(self._curve_weight * abs(stages.curve[-1][i]), abs(stages.error[i]))

    def _mean_square(self, ratio: Callable[[int | Index], Expr]) -> Expr:
        total, count = self.code.memory.variable(scratch=True), len(self.lane.states)
        self.code.set(total, 0)
        for i in self.code.each(count):
            term = ratio(i)
            self.code.set(total, fma(term, term, total))
        return total * (1 / max(count, 1))
