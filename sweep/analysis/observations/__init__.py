"""A cube or a table as independent rows, grouped into the conditions that are analysed apart."""

from collections.abc import Mapping, Sequence

import pandas as pd

from sweep.analysis.observations.cubes import from_cube
from sweep.analysis.observations.rows import Observations, Rows
from sweep.analysis.observations.tables import from_table
from sweep.analysis.selection import Source, selected

__all__ = ["Names", "Observations", "Rows", "observe"]

Names = str | Sequence[str]


def observe(source: Source, roles: Mapping[str, Names], rows: Rows) -> Observations:
    """`roles` names columns of a table, or a cube's observables, features, parameters and dimensions.

    Patterns such as response_* are allowed, and in a cube at(NAME, TIME).
    """
    wanted = {
        role: [names] if isinstance(names, str) else list(names) for role, names in roles.items() if names
    }
    if isinstance(source, pd.DataFrame):
        return from_table(selected(source, rows.select), wanted, rows)
    return from_cube(source, wanted, rows)
