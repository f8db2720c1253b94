"""Where, within a step, a switch that depends on the state first changes."""

from sweep.engine.kernel.control import Control
from sweep.engine.kernel.rosenbrock import Rosenbrock
from sweep.engine.kernel.sampling import at_even_fractions, is_linear, roughness
from sweep.expressions import ONE, TIME, ZERO, Expr, select
from sweep.expressions.functions import any_of, maximum, total

BISECTIONS = 44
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
        code, stepper, low, high = self.code, self.stepper, self._low, self._high
        changes = [self._differs(switch.live, switch.variable) for switch in self.switches]
        code.assign([self._found, high], [stepper.at_end([any_of(changes)])[0], 1])
        for change, (start, middle, end) in zip(changes, self._gaps, strict=True):
            # A gap that turns within the step may cross and come back.
            turn = code.keep((3 * start - 4 * middle + end) / (4 * (start - 2 * middle + end)))
            with code.when((turn > 0) & (turn < high)):
                has_changed = stepper.within([change], turn)[0]
                code.assign([self._found, high], [self._found | has_changed, select(has_changed, turn, high)])
        with code.when(self._found):
            code.set(low, 0)
            for _ in code.counting(BISECTIONS):
                middle = 0.5 * (low + high)
                has_changed = stepper.within([any_of(changes)], middle)[0]
                code.assign(
                    [low, high], [select(has_changed, low, middle), select(has_changed, middle, high)]
                )

    @staticmethod
    def _differs(live: Expr, held: Expr) -> Expr:
        return (live < held) | (live > held)
