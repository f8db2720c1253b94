"""Switches at a stop: their values, and when those that follow the clock will next change."""

from collections.abc import Sequence

from sweep.engine.kernel.interface import SAME_INSTANT
from sweep.engine.kernel.lane import Lane, is_due, is_now
from sweep.engine.system.switches import Switch
from sweep.expressions import ONE, TIME, ZERO, Expr, select, tangents, walk
from sweep.expressions.functions import equal, floor
from sweep.expressions.graph import apply


class Switches:
    """An instant has two parts, since `time >= 10` holds at 10 and `time > 10` only just after it."""

    def __init__(self, lane: Lane) -> None:
        self.lane, self.code = lane, lane.code
        self.all = lane.system.switches
        self.timed = [switch for switch in self.all if switch.slope is not None]
        self.update = lane.code.routine(self._update) if self.all else lambda: None
        self._passed = lane.memory.variable()
        self._has_crossed = lane.memory.array(len(self.all))
        self._crossed_at = lane.differentiate(lane.memory.array(len(self.all)))

    @property
    def is_just_after(self) -> Expr:
        return TIME - self._passed <= SAME_INSTANT * TIME

    def begin(self) -> None:
        self.code.set(self._passed, -1)
        self.update()

    def pass_instant(self) -> None:
        self.code.set(self._passed, TIME)

    def next_changes(self) -> list[Expr]:
        changes = [
            switch.time_at(switch.variable + (switch.slope > 0) if switch.live.op == "floor" else ZERO)
            for switch in self.timed
            if switch.slope is not None
        ]
        return [select(is_due(change), float("inf"), change) for change in changes]

    def follow_crossings(self) -> None:
        """Change, one by one, the switches that the motion has crossed: each time depends on the unknowns."""
        lane = self.lane
        for i, switch in enumerate(self.all if lane.column_count else ()):
            speed = tangents([switch.gap], {TIME: ONE, **lane.system.rates})[0]
            crosses = ~equal(self._value(switch), switch.variable) & speed
            if switch.slope is not None:
                crosses &= is_now(switch.time_at(self._nearest_level(switch)))
            self.code.set(self._has_crossed[i], crosses)
            with self.code.when(self._has_crossed[i]):
                # Newton's step to the crossing. Only its tangent is used.
                lane.assign([self._crossed_at[i]], [TIME - switch.gap / self.code.keep(speed)])
                lane.follow(self._crossed_at[i])
            self.code.set(switch.variable, self._value(switch))

    def cause_of(self, trigger: Expr) -> Expr:
        """The instant, for its tangent, at which a trigger has just become true."""
        cause, parts = TIME, set(walk([trigger]))
        for i, switch in enumerate(self.all):
            if switch.variable in parts:
                cause = select(self._has_crossed[i], self._crossed_at[i], cause)
        return cause

    def forget_crossings(self) -> None:
        crossed: Sequence[Expr] = list(self._has_crossed) if self.lane.column_count else []
        self.code.assign(crossed, [0] * len(crossed))

    def _update(self) -> None:
        for switch in self.all:
            self.code.set(switch.variable, self._value(switch))

    def _nearest_level(self, switch: Switch) -> Expr:
        return floor(switch.gap + 0.5) if switch.live.op == "floor" else ZERO

    def _value(self, switch: Switch) -> Expr:
        if switch.slope is None:
            return switch.live
        level = self._nearest_level(switch)
        at_the_change = select(self.is_just_after, switch.slope, 0)
        excess = select(is_now(switch.time_at(level)), at_the_change, switch.gap - level)
        return level - (excess < 0) if switch.live.op == "floor" else apply(switch.live.op, excess, 0)
