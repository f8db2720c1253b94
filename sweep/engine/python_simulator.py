"""Runs a Python model behind the same interface as the compiled engine."""

import inspect
import threading
import zlib
from collections.abc import Mapping, Sequence
from itertools import product
from traceback import extract_tb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.cache import source_file
from sweep.engine.outcome import Outcome, Status
from sweep.errors import InputError, suggestion
from sweep.expressions import Expr, evaluate, names_in
from sweep.model.python import PythonModel
from sweep.study.experiments import Experiment
from sweep.study.features import Feature
from sweep.study.noun import location

# A user's function may keep state, such as one solver object, so a process makes one call at a time.
_one_at_a_time = threading.RLock()


def call(
    model: PythonModel,
    name: str,
    experiment: Experiment,
    times: NDArray[np.float64],
    values: Mapping[str, float],
    key: Sequence[int],
) -> dict[str, NDArray[np.float64]]:
    """One run's outputs, each over the experiment's times. `key` seeds its generator."""
    keywords: dict[str, Any] = {}
    for parameter, value in values.items():
        if parameter in model.parameters or model.takes_keywords:
            counts = type(model.arguments.get(parameter)) is int and value.is_integer()
            keywords[parameter] = int(value) if counts else value
    supplied = {"times": times.copy(), "parameters": dict(values), "experiment": experiment}
    keywords.update((argument, value) for argument, value in supplied.items() if argument in model.arguments)
    if "rng" in model.arguments:
        keywords["rng"] = np.random.default_rng([zlib.crc32(name.encode()), *key])
    with _one_at_a_time:
        result = model.function(**keywords)
        if not hasattr(result, "keys"):
            raise TypeError(f"it returned {type(result).__name__}, not a dict of each output's values")
        return {str(output): _over_times(output, result[output], times) for output in result}


def _over_times(output: str, values: Any, times: NDArray[np.float64]) -> NDArray[np.float64]:
    array = np.asarray(values).astype(np.float64, casting="same_kind")
    if array.shape not in ((), times.shape):
        raise ValueError(f"its output {output!r} has shape {array.shape}, but there are {len(times)} times")
    return np.full(times.shape, array)


def settings(experiment: Experiment, values: Mapping[str, float]) -> dict[str, float]:
    """The values after the experiment's `set` and `scale`."""
    result = {**values, **experiment.set}
    return result | {name: result[name] * factor for name, factor in experiment.scale.items()}


def check(model: PythonModel, given: Sequence[str], experiments: Mapping[str, Experiment]) -> None:
    for name, experiment in experiments.items():
        valued = {*model.nominal, *given, *experiment.set}
        for parameter in model.parameters:
            if parameter not in valued and model.arguments[parameter] is inspect.Parameter.empty:
                raise InputError(
                    f"{model.name}() needs {parameter!r}: give it a default, or a value in [parameters]. "
                    "Only times, parameters, rng and experiment are supplied."
                )
        for target in experiment.scale:
            if target not in valued:
                where = location("experiments", name, "scale")
                raise InputError(f"{where}: {target!r} has no value to scale.{suggestion(target, valued)}")
        if (experiment.inputs or experiment.equilibrate) and "experiment" not in model.arguments:
            raise InputError(
                f"{location('experiments', name)}: a Python model applies inputs and equilibration itself. "
                f"Give {model.name}() an `experiment` argument, from which to read them."
            )


def find_outputs(
    model: PythonModel, experiments: Mapping[str, Experiment], trials: Sequence[Mapping[str, float]]
) -> tuple[str, ...]:
    """The names that the function returns, from the first trial at which it does not raise."""
    check(model, list(trials[0]), experiments)
    errors = []
    for values, (name, experiment) in product(trials, experiments.items()):
        try:
            return tuple(
                call(model, name, experiment, experiment.output_times, settings(experiment, values), (0, 0))
            )
        except (Exception, SystemExit) as error:
            errors.append(error)
    source = source_file(model.text, model.file)
    lines = [frame.lineno for frame in extract_tb(errors[0].__traceback__) if frame.filename == source]
    where = f"{model.file}, line {lines[-1]}" if lines else model.file
    raise InputError(
        f"{model.name}() fails at the nominal values ({where}): {type(errors[0]).__name__}: {errors[0]}"
    )


class PythonSimulator:
    def __init__(
        self,
        model: PythonModel,
        *,
        varied: Sequence[str],
        fixed: Mapping[str, float],
        observables: Mapping[str, Expr],
        features: Mapping[str, Feature],
        experiments: Mapping[str, Experiment],
        seed: int,
        keep_trajectories: bool,
    ) -> None:
        check(model, [*varied, *fixed], experiments)
        for name, experiment in experiments.items():
            times = experiment.output_times
            spans_the_run = times[0] == 0 and 0 < times[-1] < np.inf
            if not spans_the_run and any(feature.stat != "final" for feature in features.values()):
                raise InputError(
                    f"{location('experiments', name, 'times')}: a Python model's features come from its "
                    "output times, so these must run from 0 to a finite time."
                )
        self._model, self._varied, self._fixed = model, tuple(varied), {**model.nominal, **fixed}
        self._observables, self._features, self._experiments = observables, features, experiments
        self._seed, self._keep_trajectories = seed, keep_trajectories
        self._outputs = [name for name in names_in(observables.values()) if name in model.state_variables]

    def compile(self) -> None:
        """There is nothing to compile."""

    def run(self, values: NDArray[np.float64], samples: NDArray[np.int64]) -> dict[str, Outcome]:
        return {name: self._run_experiment(name, values, samples) for name in self._experiments}

    def _run_experiment(self, name: str, values: NDArray[np.float64], samples: NDArray[np.int64]) -> Outcome:
        experiment = self._experiments[name]
        times = experiment.output_times
        outputs = {output: np.full((len(values), len(times)), np.nan) for output in self._outputs}
        status = np.full(len(values), Status.OK, np.uint8)
        for run, (row, sample) in enumerate(zip(values.tolist(), samples.tolist(), strict=True)):
            given = settings(experiment, self._fixed | dict(zip(self._varied, row, strict=True)))
            try:
                result = call(self._model, name, experiment, times, given, (sample, self._seed))
                for output, curves in outputs.items():
                    curves[run] = result[output]
            except (Exception, SystemExit):
                status[run] = Status.EXCEPTION

        columns: dict[str, Any] = dict(zip(self._varied, values.T[..., None], strict=True))
        symbols = settings(experiment, self._fixed | columns) | outputs
        trajectories = np.empty((len(values), len(times), len(self._observables)))
        for index, curves in enumerate(evaluate(list(self._observables.values()), symbols, times)):
            trajectories[..., index] = curves
        status[(status == Status.OK) & ~np.isfinite(trajectories).all(axis=(1, 2))] = Status.NOT_FINITE
        trajectories[status != Status.OK] = np.nan

        features = np.full((len(values), len(self._features)), np.nan)
        for index, feature in enumerate(self._features.values()):
            curves = trajectories[status == Status.OK, :, list(self._observables).index(feature.of)]
            features[status == Status.OK, index] = _statistic(feature.stat, times, curves)
        kept = trajectories if self._keep_trajectories else trajectories[..., :0]
        return Outcome(kept, features, status, np.zeros(len(values), bool))


def _statistic(stat: str, times: NDArray[np.float64], curves: NDArray[np.float64]) -> NDArray[Any]:
    """A feature of the straight lines that join each run's outputs."""
    match stat:
        case "max":
            return curves.max(axis=1)
        case "min":
            return curves.min(axis=1)
        case "final":
            return curves[:, -1]
        case "time_of_max":
            return times[curves.argmax(axis=1)]
        case "area" | "mean":
            return np.asarray(np.trapezoid(curves, times)) / (times[-1] if stat == "mean" else 1)

    from scipy.signal import find_peaks

    peaks = [times[find_peaks(curve, prominence=1e-6 * np.abs(curve).max())[0]] for curve in curves]
    if stat == "peaks":
        return np.array([len(found) for found in peaks])
    return np.array([found[-1] - found[-2] if len(found) > 1 else np.nan for found in peaks])
