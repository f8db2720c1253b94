"""The forms that a system's kernel can take. All but the second try give the same bits."""

from enum import Enum

from sweep.engine.system.flatten import System
from sweep.expressions import walk

# Beyond these, unrolled code compiles slowly and spills so many registers that loops are faster.
MOST_UNROLLED_STATES = {"cpu": 35, "cuda": 60}
MOST_UNROLLED_OPERATIONS = {"cpu": 600, "cuda": 2000}


class Form(Enum):
    """The value is the number of lanes on a CPU."""

    WIDE = 8
    NARROW = 4  # a large system waits for the cache, so a few runs of it are done twice as soon
    SECOND_TRY = 1


def is_small(system: System, device: str) -> bool:
    """Whether its code is unrolled."""
    operations = sum(bool(node.args) for node in walk(system.rates.values()))
    return (
        len(system.rates) <= MOST_UNROLLED_STATES[device] and operations <= MOST_UNROLLED_OPERATIONS[device]
    )
