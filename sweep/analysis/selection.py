"""Picking names and rows out of a cube or a table."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from sweep.errors import InputError, suggestion
from sweep.study.sensitivity_designs import group_size

Source: TypeAlias = xr.Dataset | pd.DataFrame
AnySource = TypeVar("AnySource", xr.Dataset, pd.DataFrame)

_TIME = re.compile(
    r"time([_ ]*[(\[]?(s|secs?|seconds|mins?|minutes|h|hrs?|hours|d|days)[)\]]?)?", re.IGNORECASE
)
_REPLICATE = re.compile(r"(sample|cell|replicate|track)([_ ]?id)?", re.IGNORECASE)


def matching(wanted: str | Iterable[str], known: Sequence[str], kind: str) -> list[str]:
    """The known names that the wanted names or patterns pick, each once."""
    found: list[str] = []
    for pattern in [wanted] if isinstance(wanted, str) else wanted:
        matches = [pattern] if pattern in known else [name for name in known if fnmatchcase(name, pattern)]
        if not matches:
            listed = ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
            hint = suggestion(pattern, known) or (f" There are {listed}." if known else "")
            raise InputError(f"There is no {kind} {pattern!r}.{hint}")
        found += matches
    return list(dict.fromkeys(found))


def time_column(table: pd.DataFrame) -> str | None:
    """One headed time, perhaps with a unit, as in time_min or Time (h)."""
    return next((name for name in table.columns if _TIME.fullmatch(str(name))), None)


def replicate_column(table: pd.DataFrame) -> str | None:
    return next((name for name in table.columns if _REPLICATE.fullmatch(str(name))), None)


def holds_numbers(column: pd.Series) -> bool:
    """Also true of numbers with a stray word among them, which must be an error and not a class."""
    if pd.api.types.is_numeric_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return pd.api.types.is_numeric_dtype(column)
    counts = column.value_counts()
    numeric = counts[pd.to_numeric(counts.index, errors="coerce").notna()]
    return len(numeric) > max(len(counts) / 2, 20) or numeric.sum() > 0.95 * counts.sum()


def columns_of_numbers(table: pd.DataFrame, besides: Iterable[str]) -> list[str]:
    """What was measured, as far as can be told: not the times, nor the cells' numbers."""
    bookkeeping = {time_column(table), replicate_column(table), *besides}
    return [str(name) for name, column in table.items() if name not in bookkeeping and holds_numbers(column)]


def mixed_labels(table: pd.DataFrame, besides: Iterable[str]) -> list[str]:
    """Columns of text, such as a treatment, that put the rows into a few groups."""
    labels = table.drop(columns=list(besides), errors="ignore").select_dtypes(exclude="number").nunique()
    return list(labels.index[labels.between(2, len(table) / 10)])


def selected(source: AnySource, select: Mapping[str, Any]) -> AnySource:
    """Only where each named column or dimension has the given value, or one of a list."""
    for name, wanted in select.items():
        if isinstance(source, pd.DataFrame):
            (column, *_) = matching(name, list(source.columns), "column")
            source = source[is_among(source[column], wanted, column)]
        else:
            (dimension, *_) = matching(name, [str(each) for each in source.indexes], "dimension")
            source = source.isel({dimension: is_among(source[dimension].to_series(), wanted, dimension)})
    return source


def is_among(values: pd.Series, wanted: Any, name: str) -> np.ndarray:
    """Which values are wanted. Numbers may be given as text, and to the six digits that are printed."""
    numeric = pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)
    keep = np.zeros(len(values), dtype=bool)
    for value in np.atleast_1d(wanted).tolist():
        if numeric:
            number = pd.to_numeric(value, errors="coerce")
            equal = (values == number).to_numpy()
            if not equal.any() and pd.api.types.is_float_dtype(values):
                nearest = (values - number).abs()
                equal = (nearest == nearest.min()).to_numpy() & np.isclose(values, number, rtol=1e-5, atol=0)
        else:
            equal = (values.astype(str) == str(value)).to_numpy()
        if not equal.any():
            present = [f"{each:g}" if numeric else str(each) for each in values.dropna().unique()[:30]]
            raise InputError(f"{name} is never {value}. Its values include {', '.join(present)}.")
        keep |= equal
    return keep


def some_samples(cube: xr.Dataset, most: int, seed: int) -> xr.Dataset:
    """At most so many samples, drawn at random. The `sample` coordinate keeps their numbers."""
    count = cube.sizes["sample"]
    rows = np.arange(count)
    if count > most:
        rows = np.sort(np.random.default_rng(seed).choice(count, most, replace=False))
        cube = cube.isel(sample=rows)
    return cube if "sample" in cube.coords else cube.assign_coords(sample=rows)


def results_in(cube: xr.Dataset) -> list[str]:
    """A sweep's observables and features."""
    if "sample" not in cube.dims:
        raise InputError("This cube has no samples; the analysis needs the cube of a [sweep].")
    return [
        str(name)
        for name, variable in cube.data_vars.items()
        if variable.dtype.kind == "f" and not {"parameter", "unknown", "extrinsic"} & set(variable.dims)
    ]


def is_spread(name: str, attributes: Mapping[Any, Any]) -> bool:
    """Variances, covariances and diagnostics of [cells] are analysed only when they are asked for by name."""
    return "covariance_of" in attributes or name == "negative_share"


def without_spreads(cube: xr.Dataset, names: Sequence[str]) -> list[str]:
    return [name for name in names if not is_spread(name, cube[name].attrs)]


def sweep_table(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    """The [sweep] of a cube's study; empty if it has none."""
    return json.loads(attributes.get("study", "{}")).get("sweep", {})


def refuse_even_designs(source: Source) -> None:
    """For estimates from neighbours. On a Sobol sequence they can give 0.07 nats where the truth is 0.35."""
    drawn = sweep_table(source.attrs).get("method")
    if isinstance(source, xr.Dataset) and drawn in ("sobol", "saltelli") and source.sizes["sample"] > 1:
        raise InputError(
            f"The samples of a {drawn} design keep apart more than random ones do, which would hide "
            'information. Run the study with method = "lhs".'
        )


def independent_samples(cube: xr.Dataset) -> xr.Dataset:
    """For analyses that take samples as draws from the priors. Most of a design's runs are near copies.

    The `sample` coordinate keeps their numbers.
    """
    drawn = sweep_table(cube.attrs).get("method")
    if drawn == "morris":
        raise InputError('A morris design does not draw from the priors. Run the study with method = "lhs".')
    if drawn != "saltelli" or cube.attrs.get("independent"):
        return cube
    numbers = cube["source_sample"].values if "source_sample" in cube else np.arange(cube.sizes["sample"])
    size = group_size(drawn, cube.sizes["parameter"])
    rows = np.flatnonzero(np.isin(numbers % size, [0, size - 1]))
    return numbered(cube).isel(sample=rows).assign_attrs(independent=True)


def numbered(cube: xr.Dataset) -> xr.Dataset:
    """With a `sample` coordinate to select by. A stored cube has none."""
    if "sample" in cube.coords or "sample" not in cube.dims:
        return cube
    return cube.assign_coords(sample=np.arange(cube.sizes["sample"]))


def cells_as_samples(cube: xr.Dataset, select: Mapping[str, Any]) -> xr.Dataset:
    """What is selected, with each single cell a sample. Its own value of a parameter k is `k_of_cell`."""
    cube = independent_samples(cube)
    if "cell" not in cube.dims:
        return selected(cube, select)
    cube = selected(numbered(cube), select).drop_vars("sample")
    if "cell_parameters" in cube:
        own = cube["cell_parameters"].to_dataset("extrinsic")
        cube = cube.drop_dims("extrinsic").assign({f"{name}_of_cell": own[name] for name in own})
    if not cube["parameters"].size:  # an empty array cannot be stacked
        cube = cube.drop_dims("parameter")
    stacked = cube.stack(_row=("sample", "cell"), create_index=False).drop_vars("cell", errors="ignore")
    return stacked.rename_dims(_row="sample").transpose("sample", ...)


def courses_by(table: pd.DataFrame, keys: Sequence[str], time: str, values: Sequence[str]) -> pd.DataFrame:
    """A long table with one row for each key, and one column for each value and time."""
    for name in [*keys, time]:
        if table[name].isna().any():
            raise InputError(f"{name} is missing in {table[name].isna().sum()} of the rows.")
    repeated = table.duplicated([*keys, time])
    if repeated.any():
        place = ", ".join(f"{name} = {table[name][repeated].iloc[0]}" for name in [*keys, time])
        raise InputError(
            f"Several rows have {place}. Name the column that tells them apart with --replicate; "
            "snapshots of different cells are no time course."
        )
    return table.pivot(index=list(keys), columns=time, values=list(values))
