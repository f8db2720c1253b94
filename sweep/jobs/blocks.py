"""How many runs make a block. This follows from the study alone, so that any machine can resume any cube."""

from sweep.model.python import PythonModel
from sweep.study.study import Study

MOST_BYTES = 64 * 2**20
MOST_ROWS = 2**16
LONGEST_SECONDS = 2.0  # what an interruption loses, and how long a cancellation takes
SHORTEST_SECONDS = 0.02  # about the fixed cost of storing a block
FEWEST_BLOCKS = 16
STOCHASTIC_SECONDS = 1e-3  # only running tells how often reactions fire, so this errs on the long side
# A Python function may take a microsecond or an hour, so it gets enough blocks to fill a cluster.
FEWEST_PYTHON_BLOCKS = 64
MOST_PYTHON_ROWS = 2**12


def seconds_per_row(study: Study, unknowns: int = 0) -> float | None:
    """A rough guess at the time of one run of every experiment, fitted to models of 3 to 174 states."""
    if isinstance(study.model, PythonModel):
        return None
    runs = sum(2 if experiment.equilibrate else 1 for experiment in study.experiments.values())
    states, cells = len(study.model.derivatives), study.cells
    if cells and cells.is_stochastic:
        return runs * STOCHASTIC_SECONDS
    states += states * (states + 1) // 2 if cells and cells.intrinsic else 0
    return runs * (1 + 2 * unknowns) * max(4e-6, 0.4e-6 * states**1.35)


def rows_per_block(rows: int, bytes_per_row: int, seconds: float | None) -> int:
    if seconds is None:
        wanted = min(_power_of_two_above(rows / FEWEST_PYTHON_BLOCKS), MOST_PYTHON_ROWS)
    else:
        wanted = _power_of_two_above(max(rows / FEWEST_BLOCKS, SHORTEST_SECONDS / seconds))
        wanted = min(wanted, _power_of_two_below(LONGEST_SECONDS / seconds), MOST_ROWS)
    return min(wanted, _power_of_two_below(MOST_BYTES / bytes_per_row))


def _power_of_two_below(number: float) -> int:
    return 1 << (max(1, int(number)).bit_length() - 1)


def _power_of_two_above(number: float) -> int:
    return 1 << (max(1, int(number)) - 1).bit_length()
