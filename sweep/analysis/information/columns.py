"""Users' columns, checked once: which rows are complete, and which columns are labels or numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.information.variables import Floats, Indices, Variable, joint_labels
from sweep.errors import InputError
from sweep.study.tables import numbers_in

FEWEST_ROWS_AT_A_LEVEL = 10  # for numbers to be taken as classes
MOST_LEVELS = 256


@dataclass(frozen=True)
class Columns:
    """The complete rows of one variable."""

    text: pd.DataFrame
    labels: Indices  # the distinct rows of `text`
    numbers: Floats  # less the constant columns, which tell nothing
    names: list[str]  # of `numbers`

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_constant(self) -> bool:
        return not self.labels.any() and not self.names

    def as_classes(self) -> Variable:
        """Discrete if the numbers take few values, each of them often; otherwise as it is."""
        if all(len(np.unique(column[: 4 * MOST_LEVELS])) <= MOST_LEVELS for column in self.numbers.T):
            labels = reduce(joint_labels, (pd.factorize(column)[0] for column in self.numbers.T), self.labels)
            sizes = np.bincount(labels)
            if sizes[sizes > 0].min() >= FEWEST_ROWS_AT_A_LEVEL:
                return Variable.discrete(labels)
        return Variable(self.labels, self.numbers)

    def logarithms(self) -> Floats:
        for name, least in zip(self.names, self.numbers.min(axis=0), strict=True):
            if least <= 0:
                raise InputError(f"{name} goes down to {least:g}, which has no logarithm.")
        return np.log(self.numbers)

    def refuse_small_classes(self, fewest: int) -> None:
        for name, column in self.text.items():
            sizes = column.astype(object).value_counts()
            if sizes.min() < fewest:
                raise InputError(
                    f"{name} is {sizes.idxmin()!r} in only {sizes.min()} of the rows; "
                    f"each class needs {fewest} or more."
                )


def complete_rows(variables: Mapping[str, Any], fewest: int) -> tuple[dict[str, Columns], int]:
    """Each variable on the rows where none is missing, and the number of rows left out."""
    tables = {role: _as_table(values, role) for role, values in variables.items()}
    if len({len(table) for table in tables.values()}) > 1:
        lengths = ", ".join(f"{role} has {len(table):,}" for role, table in tables.items())
        raise InputError(f"The variables need the same number of rows; {lengths}.")
    complete = np.logical_and.reduce([table.notna().all(axis=1).to_numpy() for table in tables.values()])
    if complete.sum() < fewest:
        raise InputError(f"At least {fewest} complete rows are needed; there are {complete.sum()}.")
    return {role: _columns(table, complete) for role, table in tables.items()}, int((~complete).sum())


def _as_table(values: Any, role: str) -> pd.DataFrame:
    if isinstance(values, pd.Series | pd.DataFrame):
        table = pd.DataFrame(values)
        return table.set_axis([c if isinstance(c, str) else f"{role}[{c}]" for c in table.columns], axis=1)
    array = np.asarray(values)
    if array.ndim not in (1, 2):
        raise InputError(f"{role} must be a column or (rows, columns), not of shape {array.shape}.")
    names = [role] if array.ndim == 1 else [f"{role}[{column}]" for column in range(array.shape[1])]
    return pd.DataFrame(array, columns=names).infer_objects()


def holds_numbers(column: pd.Series) -> bool:
    """Also true of numbers with a stray word among them, which must be an error and not a class."""
    if pd.api.types.is_numeric_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return pd.api.types.is_numeric_dtype(column)
    counts = column.value_counts()
    numeric = counts[pd.to_numeric(counts.index, errors="coerce").notna()]
    return len(numeric) > max(len(counts) / 2, 20) or numeric.sum() > 0.95 * counts.sum()


def _columns(table: pd.DataFrame, complete: np.ndarray) -> Columns:
    names = [str(name) for name, column in table.items() if holds_numbers(column)]
    numbers = numbers_in(table, names, "The data", missing=True)[complete]
    varies = np.array([column.min() < column.max() for column in numbers.T], dtype=bool)
    text = table.drop(columns=names)[complete]
    codes = (pd.factorize(column)[0] for _, column in text.items())
    labels = reduce(joint_labels, codes, np.zeros(len(text), np.int64))
    return Columns(text, labels, numbers[:, varies], [n for n, v in zip(names, varies, strict=True) if v])
