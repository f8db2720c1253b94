"""Where, within a step, a switch that depends on the state first changes."""

from math import nan

from sweep.engine.kernel.control import Control
from sweep.engine.kernel.rosenbrock import Rosenbrock
from sweep.engine.kernel.sampling import at_even_fractions, is_linear, roughness
from sweep.expressions import ONE, TIME, ZERO, Expr, select
from sweep.expressions.functions import any_of, equal, fma, maximum, minimum, total

PRECISION = 2.0**-44  # of a crossing, as a share of the step
MOST_SECANT_STEPS = 16
GAP_TOLERANCE = 0.01  # a gap need only be followed well enough to tell whether it nears 0


class Crossings:
    def __init__(self, stepper: Rosenbrock) -> None:
        self.stepper, self.code = stepper, stepper.code
        self.switches = [switch for switch in stepper.lane.system.switches if switch.slope is None]
        self._low, self._high, self._found = self.code.memory.array(3)
        self.reach = self._high if self.switches else ONE  # the fraction of the step that stands
        self.is_found = self._found if self.switches else ZERO

    def judge(self, control: Control) -> None:
        stepper = self.stepper
        self._gaps = [at_even_fractions(stepper, switch.gap, 3) for switch in self.switches]
        for switch, gaps in zip(self.switches, self._gaps, strict=True):
            if not is_linear(switch.gap, [TIME, *stepper.states]):
                size = ONE if switch.live.op == "floor" else maximum(*map(abs, gaps))
                noise = stepper.lane.settings.rtol * total(map(abs, switch.live.args))
                control.include(roughness(stepper, switch.gap, gaps, GAP_TOLERANCE * size + noise))

    def locate(self) -> None:
        if not self.switches:
            return
        code, stepper, high = self.code, self.stepper, self._high
        changes = [self._differs(switch.live, switch.variable) for switch in self.switches]
        code.assign([self._found, high], [stepper.at_end([any_of(changes)])[0], 1])
        for change, (start, middle, end) in zip(changes, self._gaps, strict=True):
            # A gap that turns within the step may cross and come back.
            turn = code.keep((3 * start - 4 * middle + end) / (4 * (start - 2 * middle + end)))
            with code.when((turn > 0) & (turn < high)):
                has_changed = stepper.within([change], turn)[0]
                code.assign([self._found, high], [self._found | has_changed, select(has_changed, turn, high)])
        with code.when(self._found):
            self._close_in(any_of(changes))

    def _close_in(self, any_change: Expr) -> None:
        """By the Illinois method on the gap that seems to cross first, and by bisection if that is slow."""
        code, stepper, low, high = self.code, self.stepper, self._low, self._high
        margins = [switch.margin for switch in self.switches]
        before, after = code.memory.array(2, len(margins))
        tries, moved_high, tilt = code.memory.array(3)  # the tilt draws guesses towards the end that stays
        code.assign([low, tries, moved_high, tilt], [0, 0, nan, 1])
        code.assign([*before, *after], [*margins, *stepper.within(margins, high)])
        with code.repeat_while(high - low > PRECISION):
            roots = (start / (start - tilt * end) for start, end in zip(before, after, strict=True))
            first = minimum(2, *(select((root > 0) & (root <= 1), root, 2) for root in roots))
            guess = fma(select((first <= 1) & (tries < MOST_SECANT_STEPS), first, 0.5), high - low, low)
            x = code.keep(minimum(maximum(guess, low + PRECISION / 2), high - PRECISION / 2))
            has_changed, *here = code.keep_all(stepper.within([any_change, *margins], x))
            code.set(tilt, select(equal(has_changed, moved_high), tilt * select(has_changed, 2, 0.5), 1))
            code.assign([tries, moved_high], [tries + 1, has_changed])
            for moves, end in ((has_changed, [high, *after]), (~has_changed, [low, *before])):
                code.assign(end, (select(moves, new, old) for new, old in zip([x, *here], end, strict=True)))

    @staticmethod
    def _differs(live: Expr, held: Expr) -> Expr:
        return (live < held) | (live > held)
