"""A cube or a table as independent rows, grouped into the conditions that are analysed apart."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.analysis.options import at_least
from sweep.analysis.selection import (
    Source,
    cells_as_samples,
    courses_by,
    is_among,
    matching,
    replicate_column,
    results_in,
    selected,
    some_samples,
    time_column,
)
from sweep.analysis.threads import usable_cores
from sweep.errors import InputError
from sweep.study.tables import numbers_in

Names = str | Sequence[str]

MOST_VALUES = 20_000_000  # read from a cube
FEWEST_ROWS_AT_A_TIME = 10  # below which a table is one recording, not a series of snapshots
_AT = re.compile(r"at\(\s*(.+?)\s*,\s*(.+?)\s*\)")


@dataclass(frozen=True)
class Rows:
    """Which rows are analysed, and which of them together.

    Each experiment, grid point and time of a cube is a condition of its own, as is each time of a table,
    unless it is one of the variables or is named in `pool`.
    """

    select: Mapping[str, Any] = field(default_factory=dict)
    by: Sequence[str] = ()  # further columns of a table that tell conditions apart
    pool: Sequence[str] = ()
    trajectory: bool = False  # take each whole time course as one variable
    replicate: str | None = None  # the column of a long table that says which cell a row is from
    samples: int = 100_000  # the most taken from a cube
    seed: int = 0

    def __post_init__(self) -> None:
        at_least(1, samples=self.samples)
        at_least(0, seed=self.seed)


@dataclass(frozen=True)
class Observations:
    table: pd.DataFrame
    columns: dict[str, list[str]]  # of each role, such as x and y
    conditions: list[str]
    times: dict[str, float] = field(default_factory=dict)  # of the columns that make up time courses
    every_cell_has_every_time: bool = False

    def __iter__(self) -> Iterator[tuple[tuple[Any, ...], dict[str, pd.DataFrame]]]:
        """Each condition in which the variables were measured, with each role's columns."""
        groups = self.table.groupby(self.conditions, sort=False) if self.conditions else [((), self.table)]
        for condition, rows in groups:
            parts = {role: self._measured(rows[names]) for role, names in self.columns.items()}
            if all(part.notna().any(axis=None) for part in parts.values()):
                yield condition, parts

    def _measured(self, part: pd.DataFrame) -> pd.DataFrame:
        present = part[[name for name in part if name in self.times]].notna()
        present = present[present.any(axis=1)]
        measured = present.all() if self.every_cell_has_every_time else present.any()
        return part.drop(columns=measured.index[~measured])

    def map(self, analyse: Callable[..., xr.Dataset]) -> xr.Dataset:
        """Each condition's result, along a dimension for each kind of condition. The rest are NaN."""

        def one(condition: tuple[Any, ...], parts: dict[str, pd.DataFrame]) -> xr.Dataset:
            try:
                return analyse(**parts)
            except InputError as error:
                place = ", ".join(
                    f"{name} = {at}" for name, at in zip(self.conditions, condition, strict=True)
                )
                raise InputError(f"At {place}: {error}" if place else str(error)) from None

        found = dict(iter(self))
        with ThreadPoolExecutor(usable_cores()) as pool:
            results = dict(zip(found, pool.map(one, found, found.values()), strict=True))
        if not results:
            raise InputError("The variables are never all measured together.")
        if not self.conditions:
            return results[()]
        index = pd.MultiIndex.from_tuples(results, names=self.conditions)
        stacked = xr.concat(results.values(), "_condition", join="outer", data_vars="all")
        result = stacked.assign_coords(xr.Coordinates.from_pandas_multiindex(index, "_condition"))
        return result.unstack("_condition").transpose(*self.conditions, ...)


def observe(source: Source, roles: Mapping[str, Names], rows: Rows) -> Observations:
    """`roles` names columns of a table, or a cube's observables, features, parameters and dimensions.

    Patterns such as response_* are allowed, and in a cube at(NAME, TIME).
    """
    wanted = {
        role: [names] if isinstance(names, str) else list(names) for role, names in roles.items() if names
    }
    if isinstance(source, pd.DataFrame):
        return _from_table(selected(source, rows.select), wanted, rows)
    return _from_cube(source, wanted, rows)


def _from_table(table: pd.DataFrame, wanted: Mapping[str, list[str]], rows: Rows) -> Observations:
    headings = list(table.columns)
    columns = {role: matching(names, headings, "column") for role, names in wanted.items()}
    used = list(dict.fromkeys(name for names in columns.values() for name in names))
    for name in used:
        if table[name].isna().all():
            raise InputError(f"{name} has no values.")
    conditions = matching(rows.by, headings, "column")
    for name in conditions:
        if name in used or table[name].isna().any():
            fault = "is also a variable" if name in used else "has empty cells"
            raise InputError(f"{name} cannot tell conditions apart, because it {fault}.")
    time = time_column(table)
    if rows.trajectory:
        return _with_courses(table, columns, conditions, time, rows.replicate)
    pooled = matching(rows.pool, [*headings, "time"], "column")
    is_free = time is not None and not {time, "time"} & {*used, *pooled} and time not in conditions
    if time and is_free and len(table) >= FEWEST_ROWS_AT_A_TIME * table[time].nunique():
        numbers_in(table, [time])
        conditions.append(time)
    return Observations(table, columns, conditions)


def _with_courses(
    table: pd.DataFrame,
    columns: dict[str, list[str]],
    conditions: list[str],
    time: str | None,
    cell: str | None,
) -> Observations:
    if time is None:
        raise InputError(
            "Time courses need a column headed time. In a wide table, use a pattern: --y 'erk_*'."
        )
    numbers_in(table, [time])
    used = list(dict.fromkeys(name for names in columns.values() for name in names))
    cell = matching(cell, list(table.columns), "column")[0] if cell else replicate_column(table)
    if cell is None:
        cell, table = "recording", table.assign(recording=0)
    # What a cell keeps throughout, such as its dose, is part of its identity: numbering may restart with it.
    keys = [*conditions, cell]
    lasting = [name for name in used if _tells_cells_apart(table, name, keys, time)]
    changing = [name for name in used if name not in lasting and name not in keys]
    if not changing:
        raise InputError("None of the variables changes over time.")
    wide = courses_by(table, [*keys, *lasting], time, changing)
    names = [_course_column(name, at) for name, at in wide.columns]
    times = dict(zip(names, wide.columns.get_level_values(1), strict=True))
    spread = {
        name: [n for n, key in zip(names, wide.columns, strict=True) if key[0] == name] for name in changing
    }
    columns = {role: [c for name in each for c in spread.get(name, [name])] for role, each in columns.items()}
    return Observations(wide.set_axis(names, axis=1).reset_index(), columns, conditions, times)


def _tells_cells_apart(table: pd.DataFrame, name: str, keys: list[str], time: str) -> bool:
    if name in keys:
        return False
    if table.groupby(keys)[name].nunique().max() <= 1:
        return True
    recordings = table.groupby([*keys, name])[time].nunique()
    return bool(table.duplicated([*keys, time]).any() and recordings.median() > table[time].nunique() / 2)


def _course_column(name: str, time: float) -> str:
    return f"at({name}, {time:.15g})"


def _from_cube(cube: xr.Dataset, wanted: Mapping[str, list[str]], rows: Rows) -> Observations:
    design = json.loads(cube.attrs.get("study", "{}")).get("sweep", {}).get("method")
    if design in ("saltelli", "morris"):
        raise InputError(
            f"The rows of a {design} design repeat most of their values, which would pass for information. "
            'Run the sweep with method = "lhs".'
        )
    if rows.by:
        raise InputError(
            "--by is for tables. A cube's experiments, grid points and times are kept apart already."
        )
    # at(NAME, TIME) may ask for a time that is not selected.
    whole, cube = (
        cells_as_samples(cube, {k: v for k, v in rows.select.items() if k != "time"}),
        cells_as_samples(cube, rows.select),
    )
    picked = {
        role: {k: v for name in names for k, v in _variables(cube, whole, name)}
        for role, names in wanted.items()
    }
    variables = {name: variable for each in picked.values() for name, variable in each.items()}
    data = xr.Dataset({name: each for name, each in variables.items() if name not in cube.dims})
    data = data.assign_coords({name: cube[name] for name in variables if name in cube.dims})
    if "sample" not in data.dims:
        raise InputError("Name an observable, a feature or a parameter among the variables.")
    in_a_sample = math.prod(data.sizes.values()) // data.sizes["sample"] * len(variables)
    data = some_samples(data, min(rows.samples, max(MOST_VALUES // in_a_sample, 100)), rows.seed).load()

    columns, times = {role: list(each) for role, each in picked.items()}, {}
    if rows.trajectory:
        if "time" not in data.dims or "time" in variables:
            raise InputError(
                "A whole trajectory needs an observable among the variables, and not time itself."
            )
        spread = {
            name: {_course_column(name, at): at for at in data["time"].values}
            for name in variables
            if "time" in data[name].dims
        }
        times = {column: at for each in spread.values() for column, at in each.items()}
        courses = {c: data[name].sel(time=at, drop=True) for name in spread for c, at in spread[name].items()}
        data = data.drop_dims("time").assign(courses)
        columns = {
            role: [c for name in each for c in spread.get(name, [name])] for role, each in columns.items()
        }

    named = [*variables, *matching(rows.pool, [str(each) for each in cube.indexes], "dimension")]
    others = [str(each) for each in data.dims if each != "sample"]
    conditions = [each for each in others if each not in named]
    data = _one_row_each(data, [each for each in others if each in named], rows.seed)
    order = [*conditions, *(each for each in data.dims if each not in conditions)]
    return Observations(data.to_dataframe(order).reset_index(), columns, conditions, times, True)


def _variables(cube: xr.Dataset, whole: xr.Dataset, name: str) -> Iterator[tuple[str, xr.DataArray]]:
    if at := _AT.fullmatch(name):
        timed = [each for each in results_in(whole) if "time" in whole[each].dims]
        for each in matching(at[1], timed, "observable"):
            position = is_among(whole["time"].to_series(), at[2], "time").argmax()
            yield f"at({each}, {at[2]})", whole[each].isel(time=position, drop=True)
        return
    results = results_in(cube)
    parameters = [str(each) for each in cube["parameter"].values] if "parameters" in cube else []
    dimensions = [str(each) for each in cube.indexes if each in cube["status"].dims or each == "time"]
    for each in matching(name, [*results, *parameters, *dimensions], "variable"):
        is_stored = each in results or each in dimensions
        yield each, cube[each] if is_stored else cube["parameters"].sel(parameter=each, drop=True)


def _one_row_each(data: xr.Dataset, pooled: list[str], seed: int) -> xr.Dataset:
    """Each sample gives its row to one of the pooled conditions, dealt at random.

    A sample's runs under different doses share their parameters. Taken as independent rows they would be one
    another's nearest neighbours, and a readout that ignores the dose would show negative information.
    """
    count, shape = data.sizes["sample"], [data.sizes[each] for each in pooled]
    if not pooled or count == 1:
        return data
    random = np.random.default_rng(seed)
    dealt = random.permutation(math.prod(shape))[random.permutation(count) % math.prod(shape)]
    places = np.unravel_index(dealt, shape)
    return data.isel({each: xr.Variable("sample", at) for each, at in zip(pooled, places, strict=True)})
