"""Observables at the output times. A stepper reads them off its step, so the times never alter a step."""

from collections.abc import Iterator, Sequence
from math import inf

from sweep.engine.kernel.interface import SAME_INSTANT
from sweep.engine.kernel.lane import Lane, is_due
from sweep.expressions import ZERO, Expr, select
from sweep.expressions.functions import equal, fma


class Outputs:
    def __init__(self, lane: Lane) -> None:
        self.lane, self.code = lane, lane.code
        count = len(lane.system.observables)
        self.next_time, self._done = lane.memory.array(2)
        self._values = lane.memory.array(count, scratch=True)
        self._tangents = lane.memory.array(lane.column_count, count, scratch=True)

    @property
    def await_rest(self) -> Expr:
        """Whether all that is left of the run is to find its steady state."""
        return equal(self.lane.plan.end, inf) & ~(self.next_time < inf)

    def begin(self) -> None:
        self._move_to(ZERO)

    def times_before(self, until: Expr) -> Iterator[Expr]:
        """A loop whose body must `record`. An output at `until` itself waits for what happens there."""
        with self.code.repeat_while(self.next_time < until * (1 - SAME_INSTANT)):
            yield self.next_time

    def record_at_stop(self) -> None:
        lane, time = self.lane, self.next_time
        with self.code.repeat_while(select(lane.is_at_rest, time <= inf, is_due(time))):
            self.record(lane.system.observables, lane.tangents(lane.system.observables))

    def record(self, values: Sequence[Expr], tangents: Sequence[Expr] = ()) -> None:
        lane, plan = self.lane, self.lane.plan
        for column in lane.columns():
            self.code.assign(self._tangents[column], tangents)
        self.code.assign(self._values, values)
        number = fma(lane.row, plan.time_count, plan.first_output + self._done)
        lane.buffers.trajectories.write(number * self._values.size, self._values)
        lane.buffers.sensitivities.write(number * self._tangents.size, self._tangents)
        self._move_to(self._done + 1)

    def _move_to(self, done: Expr) -> None:
        self.code.set(self._done, done)
        self.code.set(self.next_time, self.lane.buffers.times.lookup(self.lane.plan.first_time + self._done))
