"""Which stepper, linear solver and form of code a kernel gets."""

from sweep.engine.codegen.code import Code
from sweep.engine.kernel.deterministic import Deterministic
from sweep.engine.kernel.exact import Exact
from sweep.engine.kernel.lane import Lane
from sweep.engine.kernel.langevin import Langevin
from sweep.engine.kernel.linear import Factors, PivotedFactors, SparseFactors
from sweep.engine.kernel.loop import Loop, Stepper
from sweep.engine.system.flatten import System
from sweep.expressions import walk

LANES = 8
# Beyond these, unrolled code compiles slowly, and spills so many registers that loops are as fast.
MOST_UNROLLED_STATES = {"cpu": 45, "cuda": 60}
MOST_UNROLLED_OPERATIONS = {"cpu": 700, "cuda": 2000}
QUEUE_CAPACITY, SECOND_TRY_QUEUE_CAPACITY = 16, 4096


def written_loop(system: System, device: str, is_second_try: bool) -> Loop:
    factorise: type[Factors]
    if is_second_try:
        code, factorise, capacity = Code(width=1, unrolled=False), PivotedFactors, SECOND_TRY_QUEUE_CAPACITY
    else:
        code, factorise, capacity = _code(system, device), SparseFactors, QUEUE_CAPACITY
    lane = Lane(code, system)
    loop = Loop(lane, _stepper(lane, factorise), factorise, capacity)
    loop.write()
    return loop


def _code(system: System, device: str) -> Code:
    operations = sum(bool(node.args) for node in walk(system.rates.values()))
    is_small = len(system.rates) <= MOST_UNROLLED_STATES[device]
    is_small &= operations <= MOST_UNROLLED_OPERATIONS[device]
    return Code(width=LANES if device == "cpu" else 1, unrolled=is_small)


def _stepper(lane: Lane, factorise: type[Factors]) -> Stepper:
    if firing := lane.system.firing:
        return Exact(lane) if firing.settings.method == "ssa" else Langevin(lane)
    return Deterministic(lane, factorise)
