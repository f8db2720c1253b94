"""Statistics of an observable over a whole run, from the quartic through five of its values in each step."""

from collections.abc import Collection, Sequence
from math import inf, nan

import numpy as np

from sweep.engine.kernel.control import Control
from sweep.engine.kernel.lane import Lane
from sweep.engine.kernel.rosenbrock import Rosenbrock
from sweep.engine.kernel.sampling import at_even_fractions, is_linear, roughness
from sweep.expressions import ONE, TIME, Expr, Operand, select
from sweep.expressions.functions import any_of, dot, fma, is_nan, maximum, minimum

NODES = np.linspace(0, 1, 5)
BOOLE = [weight / 90 for weight in (7, 32, 12, 32, 7)]
# The quartic's coefficients of x to x^4, from the values' differences from the first. All are thirds.
COEFFICIENTS = (np.round(3 * np.linalg.inv(np.vander(NODES, increasing=True))[1:, 1:]) / 3).tolist()
LEAST_PROMINENCE = 1e-4  # a peak rises and falls by this share of the largest size so far, or by 10 rtol


def _horner(x: Operand, coefficients: Sequence[Expr]) -> Expr:
    return fma(x, _horner(x, coefficients[1:]), coefficients[0]) if coefficients[1:] else coefficients[0]


def _derivative(coefficients: Sequence[Expr]) -> list[Expr]:
    return [power * coefficient for power, coefficient in enumerate(coefficients)][1:]


class Tracker:
    """Follows one observable, doing only what the wanted statistics need."""

    def __init__(self, lane: Lane, formula: Expr, stats: Collection[str]) -> None:
        self.lane, self.code, self.formula, self.stats = lane, lane.code, formula, set(stats)
        memory = self.code.memory
        self.last, self.highest, self.highest_at, self.lowest, self.area, self.was_nan = memory.array(6)
        self.is_rising, self.extreme, self.extreme_at, self.peaks, self.first_at, self.last_at = memory.array(
            6
        )
        self._counts_peaks = not self.stats.isdisjoint({"peaks", "period"})
        self.looks_within_steps = self.stats != {"final"}

    def begin(self) -> None:
        self.code.assign([self.highest, self.lowest, self.extreme], [-inf, inf, inf])
        self.code.assign([self.highest_at, self.area, self.was_nan, self.is_rising, self.peaks], [0] * 5)

    def result(self, stat: str) -> Expr:
        if stat == "final":
            return self.last
        results = {
            "max": self.highest,
            "min": self.lowest,
            "time_of_max": self.highest_at,
            "area": self.area,
            "mean": select(TIME > 0, self.area / TIME, self.last),
            "peaks": self.peaks,
            "period": select(self.peaks > 1, (self.last_at - self.first_at) / (self.peaks - 1), nan),
        }
        return select(self.was_nan, nan, results[stat])

    def see_stop(self) -> None:
        self.code.set(self.last, self.formula)
        self._visit(TIME, self.last)

    def judge(self, stepper: Rosenbrock, control: Control) -> None:
        if not is_linear(self.formula, [TIME, *stepper.states]):
            values = at_even_fractions(stepper, self.formula, len(NODES))
            tolerance = 10 * stepper.lane.settings.rtol * maximum(self._size, *map(abs, values))
            control.include(roughness(stepper, self.formula, values, tolerance))

    def see_step(self, stepper: Rosenbrock, reach: Expr) -> None:
        code, span = self.code, reach * stepper.h
        inside = [stepper.within([self.formula], reach * x)[0] for x in NODES[1:]]
        values = code.keep_all([self.formula, *inside])
        if not self.stats.isdisjoint({"area", "mean"}):
            code.set(self.area, fma(span, dot(BOOLE, values), self.area))
        if self.stats - {"area", "mean", "final"}:
            rises = [value - values[0] for value in values[1:]]
            self._visit_turns(code.keep_all([values[0], *(dot(row, rises) for row in COEFFICIENTS)]), span)
        self._visit(TIME + span, values[-1])

    def see_plateau(self, value: Expr, until: Expr) -> None:
        """A step of a jump process, over which the observable keeps one value."""
        self.code.set(self.area, fma(until - TIME, value, self.area))
        self._visit(TIME, value)

    @property
    def _size(self) -> Expr:
        return maximum(self.highest, -self.lowest)

    def _visit_turns(self, quartic: list[Expr], span: Expr) -> None:
        code, slope = self.code, _derivative(quartic)

        def turns(low: Operand, high: Operand) -> Expr:
            before, after = _horner(low, slope), _horner(high, slope)
            return ((before > 0) & (after <= 0)) | ((before < 0) & (after >= 0))

        with code.when(any_of(map(turns, NODES[:-1], NODES[1:]))):
            low = code.memory.variable()
            high = low + NODES[1]
            code.set(low, 0)
            for _ in code.counting(len(NODES) - 1):
                with code.when(turns(low, high)):
                    x = low + NODES[1] / (1 - _horner(high, slope) / _horner(low, slope))
                    for _ in range(3):
                        newton = x - _horner(x, slope) / _horner(x, _derivative(slope))
                        x = minimum(maximum(newton, low), high)
                    self._visit(*code.keep_all([fma(x, span, TIME), _horner(x, quartic)]))
                code.set(low, high)

    def _visit(self, time: Expr, value: Expr) -> None:
        code = self.code
        code.set(self.was_nan, self.was_nan | is_nan(value))
        code.set(self.highest_at, select(value > self.highest, time, self.highest_at))
        code.assign([self.highest, self.lowest], [maximum(value, self.highest), minimum(value, self.lowest)])
        if not self._counts_peaks:
            return
        prominence = maximum(10 * self.lane.settings.rtol, LEAST_PROMINENCE) * self._size
        retreat = select(self.is_rising, ONE, -ONE) * (self.extreme - value)
        has_turned = code.keep(retreat > prominence)
        with code.when(has_turned & self.is_rising):
            first_at = select(self.peaks, self.first_at, self.extreme_at)
            code.assign(
                [self.peaks, self.first_at, self.last_at], [self.peaks + 1, first_at, self.extreme_at]
            )
        moves = has_turned | (retreat < 0)
        code.assign(
            [self.extreme, self.extreme_at, self.is_rising],
            [
                select(moves, value, self.extreme),
                select(moves, time, self.extreme_at),
                select(has_turned, ~self.is_rising, self.is_rising),
            ],
        )
