"""A PEtab problem as a study, a model and one table of data for each experiment."""

import math
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from cluster.files import write_files
from cluster.petab.conditions import Conditions
from cluster.petab.formulas import as_text
from cluster.petab.priors import entry_of
from cluster.petab.problem import Measurement, read_problem
from cluster.study_file import read_study
from cluster.toml_text import as_toml
from sweep.errors import InputError

_NOISE_KEYS = {"normal": "sd", "log-normal": "log_sd"}
_HEADER = """\
# A PEtab problem. As it stands, this runs every experiment at the nominal values, for
# `sweep analyze identifiability`. To fit the data, replace [sweep] with [inference].
"""


def import_problem(source: Path, output: Path) -> None:
    """Write the study, and beside it a folder of the files that it names."""
    try:
        files = _files(source, output.name, f"{output.stem}_files")
        with tempfile.TemporaryDirectory() as folder:
            write_files({Path(folder, name): content for name, content in files.items()})
            try:
                read_study(Path(folder, output.name))
            except InputError as error:
                raise InputError(str(error).removeprefix(f"{Path(folder, output.name)}: ")) from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    write_files({output.parent / name: content for name, content in files.items()})


def _files(source: Path, study: str, folder: str) -> dict[str, bytes]:
    problem = read_problem(source)
    if not problem.measurements:
        raise InputError("The problem has no measurements.")
    conditions = Conditions(problem)
    parameters = {name: entry_of(name, parameter) for name, parameter in problem.parameters.items()}
    observables, names = _observables(problem.measurements)
    rows: dict[str, list[tuple[str, Measurement]]] = defaultdict(list)
    for name, row in zip(names, problem.measurements, strict=True):
        rows[row.experiment].append((name, row))
    files, experiments, notes = {}, {}, []
    for number, (name, own) in enumerate(rows.items(), 1):
        start, file = conditions.start(name), f"{folder}/{number}_{name}.csv"
        experiments[name] = conditions.set_up(name, max(row.time for _, row in own)) | {"data": file}
        files[file] = _table(own, start)
        if start:
            notes.append(f"# Times in {name} count from its start, at {start:g}.\n")
    estimated = {name: entry["value"] for name, entry in parameters.items() if isinstance(entry, dict)}
    if zeros := [name for name, value in estimated.items() if value == 0]:
        notes.append(
            f"# Fisher information takes these as known, as 0 has no logarithm: {', '.join(zeros)}.\n"
        )
    unknown = [name for name in estimated if name not in zeros]
    document = {
        "model": f"{folder}/model.xml",
        "unknown": unknown,
        "parameters": parameters,
        "observables": observables,
        "experiments": experiments,
        "solver": {"rtol": 1e-8},
        "sweep": {"keep": ["trajectories", "fisher"] if unknown else ["trajectories"]},
    }
    text = _HEADER + "".join(notes) + as_toml(document)
    return {study: text.encode(), f"{folder}/model.xml": conditions.sbml().encode(), **files}


def _observables(rows: list[Measurement]) -> tuple[dict[str, Any], list[str]]:
    """One observable for each way in which placeholders are filled, and the name of each row's."""
    keys = [(row.observable, row.formula, None if row.sd.is_number else row.sd) for row in rows]
    groups: dict[Any, list[Measurement]] = defaultdict(list)
    for key, row in zip(keys, rows, strict=True):
        groups[key].append(row)
    observables: dict[str, Any] = {}
    names, taken = {}, {row.observable for row in rows}
    for key, (first, *others) in groups.items():
        if first.noise not in _NOISE_KEYS:
            raise InputError(f"The {first.noise} noise of {first.observable} is not supported.")
        name, count = first.observable, 1
        while name in observables or (count > 1 and name in taken):
            name = f"{first.observable}_{(count := count + 1)}"
        # Each datum keeps its own sd. The median serves experiments that are yet to be done.
        sizes = (float(row.sd) for row in (first, *others))
        size = statistics.median(sizes) if first.sd.is_number else as_text(first.sd)
        observables[name] = {"formula": as_text(first.formula), "noise": {_NOISE_KEYS[first.noise]: size}}
        names[key] = name
    return observables, [names[key] for key in keys]


def _table(rows: list[tuple[str, Measurement]], start: float) -> bytes:
    table = pd.DataFrame(
        [
            (name, row.time - start, row.value, float(row.sd) if row.sd.is_number else math.nan)
            for name, row in rows
        ],
        columns=["observable", "time", "value", "sd"],
    )
    return table.dropna(axis=1, how="all").to_csv(index=False, lineterminator="\n").encode()
