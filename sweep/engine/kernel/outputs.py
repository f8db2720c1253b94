"""Observables at the output times. They are read off the dense output, so the times never alter a step."""

from collections.abc import Sequence
from math import inf

from sweep.engine.kernel.interface import SAME_INSTANT
from sweep.engine.kernel.lane import is_due
from sweep.engine.kernel.sensitivities import Sensitivities
from sweep.expressions import TIME, ZERO, Expr, select
from sweep.expressions.functions import fma, maximum, minimum


class Outputs:
    def __init__(self, sensitivities: Sensitivities) -> None:
        self._sensitivities, self._stepper = sensitivities, sensitivities.stepper
        self.lane = lane = sensitivities.lane
        self._observables = lane.system.observables
        self.next_time, self._done = lane.memory.array(2)
        self._values = lane.memory.array(len(self._observables), scratch=True)
        self._tangents = lane.memory.array(lane.column_count, len(self._observables), scratch=True)

    def begin(self) -> None:
        self._move_to(ZERO)

    def record_within_step(self, until: Expr) -> None:
        """An output at the step's very end waits, as it must see what happens there."""
        stepper, time = self._stepper, self.next_time
        with self.lane.code.repeat_while(time < until * (1 - SAME_INSTANT)):
            x = self.lane.code.keep(minimum(maximum((time - TIME) * stepper.inverse_h, 0), 1))
            for column in self.lane.columns():
                tangents = self._sensitivities.within(self._observables, x, time)
                self.lane.code.assign(self._tangents[column], tangents)
            self._record(stepper.within(self._observables, x, time))

    def record_at_stop(self, is_at_rest: Expr) -> None:
        with self.lane.code.repeat_while(select(is_at_rest, self.next_time <= inf, is_due(self.next_time))):
            for column in self.lane.columns():
                self.lane.code.assign(self._tangents[column], self.lane.tangents(self._observables))
            self._record(self._observables)

    def _record(self, values: Sequence[Expr]) -> None:
        lane, plan = self.lane, self.lane.plan
        lane.code.assign(self._values, values)
        number = fma(lane.row, plan.time_count, plan.first_output + self._done)
        lane.buffers.trajectories.write(number * self._values.size, self._values)
        lane.buffers.sensitivities.write(number * self._tangents.size, self._tangents)
        self._move_to(self._done + 1)

    def _move_to(self, done: Expr) -> None:
        lane = self.lane
        lane.code.set(self._done, done)
        lane.code.set(self.next_time, lane.buffers.times.lookup(lane.plan.first_time + self._done))
