"""Where a job's rows of parameter values come from: the priors, or a table."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.study.attachments import Attachment
from sweep.study.noun import location
from sweep.study.samplers import MOST_SOBOL_COLUMNS, unit_rows
from sweep.study.study import Study


class Rows(Protocol):
    samples: int
    # The labels of the columns. A parameter drawn for each experiment has one for each: see `label`.
    columns: Sequence[str]
    names: Sequence[str]  # the parameters that the columns give

    def take(self, rows: range) -> NDArray[np.float64]:
        """Some of the rows, as (column, row)."""


def label(parameter: str, experiment: str) -> str:
    return f"{parameter}[{experiment}]"


class DrawnRows:
    """Draws from the study's priors."""

    def __init__(self, study: Study, method: str, samples: int) -> None:
        self._priors = {
            label(name, experiment) if prior.per else name: prior
            for name, prior in study.space.priors.items()
            for experiment in study.experiments
        }
        self._method, self._seed = method, study.seed
        self.samples = samples
        self.columns: Sequence[str] = tuple(self._priors)
        self.names: Sequence[str] = tuple(study.space.priors)
        if method == "sobol" and len(self.columns) > MOST_SOBOL_COLUMNS:
            raise InputError(f"A Sobol sequence has at most {MOST_SOBOL_COLUMNS:,} parameters; use lhs.")

    def take(self, rows: range) -> NDArray[np.float64]:
        if not self.columns:
            return np.empty((0, len(rows)))
        points = unit_rows(self._method, self._seed, self.samples, len(self.columns), rows)
        for column, prior in zip(points, self._priors.values(), strict=True):
            column[:] = prior.quantile(column)
        return points


class GivenRows:
    def __init__(self, columns: Sequence[str], names: Sequence[str], values: NDArray[np.float64]) -> None:
        self.samples, self.columns, self.names, self._values = len(values), columns, names, values

    def take(self, rows: range) -> NDArray[np.float64]:
        return self._values[rows.start : rows.stop].T


def nominal_row(study: Study) -> GivenRows:
    names = tuple(study.space.priors)
    return GivenRows(names, names, np.array([[study.space.nominal[name] for name in names]]))


def table_rows(study: Study, file: Attachment) -> GivenRows:
    """A table whose headings are parameters. They take the place of those parameters' priors."""
    from sweep.study.tables import numbers_in

    space = study.space
    table = file.table(space.nominal)
    columns = [str(heading) for heading in table.columns]
    by_experiment = {
        label(name, experiment): name
        for name, prior in space.priors.items()
        for experiment in study.experiments
        if prior.per and name not in columns
    }
    names = tuple(dict.fromkeys(by_experiment.get(column, column) for column in columns))
    for column, name in by_experiment.items():
        if name in names and column not in columns:
            raise InputError(f"{file.name} gives {name} for some experiments, but has no column {column}.")
    for name in names:
        if name in space.fixed or name in space.grids:
            raise InputError(
                f"{location('parameters', name)}: {file.name} gives {name} too. Remove one of them."
            )
    study.formulas([*space.names, *names], source=file.name)
    return GivenRows(columns, names, numbers_in(table, columns, file.name))
