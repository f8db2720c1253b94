"""Reading the cube of a fit."""

import fnmatch
import json

import numpy as np
import xarray as xr

from sweep.analysis.selection import matching
from sweep.errors import InputError
from sweep.study.priors import Prior


def of_one_model(cube: xr.Dataset, model: str | None = None) -> xr.Dataset:
    """By default the most probable, with only its own parameters."""
    names = [str(name) for name in evidence_of(cube)["model"].values]
    best = names[cube["probability"].values.argmax()] if "model" in cube.dims else names[0]
    chosen = matching(model or best, names, "model")[0]
    cube = (cube.sel(model=chosen, drop=True) if "model" in cube.dims else cube).assign_attrs(chosen=chosen)
    return cube.isel(parameter=cube["parameters"].isel(sample=0).notnull().values)


def priors_of(fit: xr.Dataset) -> dict[str, Prior]:
    """As the study states them, for the parameters of `of_one_model`. One from joint draws has none."""
    study = json.loads(fit.attrs["study"])
    stated = study["parameters"] | study.get("models", {}).get(fit.attrs["chosen"], {}).get("parameters", {})
    names = {str(column): str(column).partition("[")[0] for column in fit["parameter"].values}
    narrowest_first = sorted(stated, key=lambda key: (len(fnmatch.filter(names.values(), key)), key == "*"))
    priors = {}
    for column, name in names.items():
        patterns = (key for key in narrowest_first if fnmatch.fnmatchcase(name, key))
        if isinstance(entry := stated.get(name) or stated.get(next(patterns, None)), dict):
            priors[column] = Prior(**entry)
    return priors


def evidence_of(cube: xr.Dataset) -> xr.Dataset:
    """Each model's ln Z and its error; among several, its probability and its factor against the best."""
    if cube.attrs.get("job") != "inference":
        raise InputError("This is not the cube of an [inference].")
    table = cube[["log_evidence", "log_evidence_error"]].load()
    if "model" not in cube.dims:
        return table.expand_dims(model=["the model"])
    against_best = table["log_evidence"] - table["log_evidence"].max()
    return table.assign(log_bayes_factor=against_best, probability=cube["probability"].load())


def summary_of(cube: xr.Dataset, model: str | None = None) -> xr.Dataset:
    """Each parameter's posterior mean, sd, median and 90% interval."""
    draws = of_one_model(cube, model)["parameters"].load()
    low, median, high = np.quantile(draws.values, [0.05, 0.5, 0.95], axis=0)
    columns = {
        "mean": draws.values.mean(axis=0),
        "sd": draws.values.std(axis=0),
        "5%": low,
        "median": median,
        "95%": high,
    }
    return xr.Dataset(
        {name: ("parameter", values) for name, values in columns.items()}, {"parameter": draws["parameter"]}
    )
