"""Forward sensitivities: the exact derivative of a step, one unknown after another, on the step's own LU.

Differentiating W k = f(u) + ... gives W dk = df(u) + dJ k + ..., where dJ is the Jacobian's tangent.
"""

from collections.abc import Callable, Sequence

from sweep.engine.codegen.memory import Index
from sweep.engine.kernel.constants import still_parts
from sweep.engine.kernel.rosenbrock import STAGES, Rosenbrock, Stages
from sweep.engine.kernel.tableau import DENSE
from sweep.expressions import TIME, Expr, substitute, walk
from sweep.expressions.functions import fma


class Sensitivities:
    def __init__(self, stepper: Rosenbrock) -> None:
        self.stepper = stepper
        self.lane = lane = stepper.lane
        results = lane.memory.array(lane.column_count, 1 + len(DENSE), len(lane.states), scratch=True)
        self.stages = Stages(lane.code, lane.tangent_array(lane.states)[lane.column], results[lane.column])

        rates = self._tangents(stepper.rates) if lane.column_count else []
        # What all unknowns share in a stage is computed once, while the states take their step.
        self._shared = self._shared_parts(rates)
        self._shared_values = lane.memory.array(STAGES, len(self._shared), scratch=True)
        self._rates = rates

    def note_stage(self, stage: int | Index) -> None:
        self.lane.code.assign(self._shared_values[stage], self.stepper.at_stage(self._shared))

    def attempt(self, wanted: Sequence[int], judge: Callable[[Stages], None]) -> None:
        if not self.lane.column_count:
            return
        code, stepper = self.lane.code, self.stepper
        slopes = self._tangents([*stepper.drift, *stepper.jacobian.values()])
        shared = self._shared_parts(slopes)
        slopes = substitute(slopes, dict(zip(shared, code.keep_all(shared), strict=True)))
        for _ in self.lane.columns():
            kept, size = code.keep_all(slopes), len(stepper.drift)
            stepper.run(self.stages, self._stage_body(kept[:size], kept[size:]))
            self.stages.finish(wanted)
            judge(self.stages)

    def within(self, formulas: Sequence[Expr], x: Expr, time: Expr) -> list[Expr]:
        """The formulas' tangents at a fraction of the step."""
        values = dict(zip(self.stages.start, self.stages.at(x), strict=True))
        return substitute(self.stepper.within(self._tangents(formulas), x, time), values)

    def _stage_body(self, drift: list[Expr], jacobian: list[Expr]) -> Callable[[int | Index], None]:
        def body(stage: int | Index) -> None:
            moved = dict(zip(self._shared, self._shared_values[stage], strict=True))
            moved.update(zip(self.stages.start, self.stages.point, strict=True))
            rates, k = substitute(self._rates, moved), self.stepper.stages.k[stage]
            for (row, column), slope in zip(self.stepper.jacobian, jacobian, strict=True):
                rates[row] = fma(slope, k[column], rates[row])
            self.stepper.solve_stage(self.stages, stage, rates, drift)

        return body

    def _tangents(self, formulas: Sequence[Expr]) -> list[Expr]:
        return self.lane.tangents(formulas, fixed=[TIME])

    def _shared_parts(self, tangents: Sequence[Expr]) -> list[Expr]:
        """The parts that change from step to step and are the same for all unknowns."""
        places = self.lane.memory.places
        columns = [node for node in walk(tangents) if node in places and places[node].strides]
        moving = {TIME, *self.lane.states}
        return [part for part in still_parts(tangents, columns) if part.args or part in moving]
