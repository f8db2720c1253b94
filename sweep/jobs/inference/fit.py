"""One model's part of an inference: its likelihood, and what draws from its posterior predict."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.fisher import Floats
from sweep.engine.moments import Moments
from sweep.errors import InputError
from sweep.jobs.inference.likelihoods import grouped, likelihood_of
from sweep.jobs.rows import label
from sweep.jobs.simulation import make_simulator
from sweep.study.data import Data, data_of
from sweep.study.noun import location
from sweep.study.study import Study

CELLS_IN_A_CHECK = 4000


class Fit:
    def __init__(
        self, study: Study, fitted: Sequence[str], times: Floats, is_averaged: bool, device: str
    ) -> None:
        space = study.space
        for name in space.grids:
            raise InputError(
                f"{location('parameters', name)}: a fit has no grid. Give {name} a distribution or one value,"
                " or make it a column of the data."
            )
        self.study, self._fitted, self._times, self._device = study, fitted, times, device
        self.likelihood = likelihood_of(study, fitted, is_averaged, device)
        self.columns = self.likelihood.scores.columns
        self._simulators = {name: self._simulator(study, name) for name in study.experiments}

    @property
    def runs_in_a_row(self) -> int:
        simulator, _ = next(iter(self._simulators.values()))
        return simulator.runs if self.study.cells else 1

    def _simulator(self, study: Study, name: str) -> Any:
        experiment = study.experiments[name]
        own = experiment.output_times
        last = own[np.isfinite(own)].max(initial=-1)
        times = self._times[(self._times <= last) | np.isin(self._times, own)]
        unfitted = experiment.replace(data=None, times=times.tolist())
        simulator = make_simulator(
            study,
            tuple(study.space.priors),
            study.space.fixed,
            self._device,
            features={},
            experiments={name: unfitted},
        )
        return simulator, np.searchsorted(self._times, times)

    def curves(self, values: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, NDArray[np.uint8]]:
        """Means and variances over cells, each (observable, draw, experiment, time), and the runs' status."""
        shape = (len(self.study.readouts), len(values), len(self._simulators), len(self._times))
        means, variances, status = (
            np.full(shape, np.nan),
            np.full(shape, np.nan),
            np.zeros(shape[1:3], np.uint8),
        )
        for place, (name, (simulator, times)) in enumerate(self._simulators.items()):
            outcome = simulator.run(self._in(name, values, rng), np.arange(len(values)))[name]
            means[:, :, place, times] = outcome.trajectories.transpose(2, 0, 1)
            if isinstance(outcome, Moments):
                variances[:, :, place, times] = outcome.covariances.transpose(2, 0, 1)
            status[:, place] = outcome.status
        return means, variances, status

    def _in(self, experiment: str, values: Floats, rng: np.random.Generator) -> Floats:
        """What is drawn for each experiment is still at its prior in those without data."""
        known, columns = dict(zip(self.columns, values.T, strict=True)), []
        for name, prior in self.study.space.priors.items():
            column = label(name, experiment) if prior.per else name
            columns.append(known[column] if column in known else prior.quantile(rng.random(len(values))))
        return np.reshape(columns, (len(columns), len(values))).T

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """For each group of rows of the data, a column of the likelihood's predictions; -1 if it has none."""
        places, first = [], 0
        for name in self._fitted:
            own = self.likelihood.data[name]
            column = {key: first + place for place, key in enumerate(_keys(own))}
            places += [column.get(key, -1) for key in _keys(grouped(data_of(self.study, name))[0])]
            first += len(own)
        return np.array(places)

    def replicated(self, scores: Floats, rng: np.random.Generator) -> Floats:
        """(draw, group): a new value, or a new cell, as each draw would have it."""
        mean, sd, _ = self.likelihood.predict(scores)
        is_logarithmic = np.concatenate(list(self.likelihood.is_logarithmic.values()))[self.places]
        values = mean[:, self.places] + sd[:, self.places] * rng.standard_normal(
            (len(mean), len(self.places))
        )
        np.exp(values, out=values, where=is_logarithmic)
        return np.where(self.places < 0, 0, values)  # what a likelihood leaves out is 0 without noise

    def error_of_transform(self, values: Floats, rng: np.random.Generator) -> float:
        """At one draw, the most that the transform's sd misses sampled cells', relative to their largest."""
        cells = self.study.cells
        if cells is None or cells.method != "unscented":
            return np.nan
        sampled = self.study.replace(cells=cells.replace(method="sample", count=CELLS_IN_A_CHECK))
        errors = []
        for name in self._fitted:
            row, measured = (
                self._in(name, values[None], rng),
                np.isin([*sampled.readouts], sampled.measured(name)),
            )
            approximate, exact = (
                np.sqrt(simulator.run(row, [0])[name].covariances[0][:, measured])
                for simulator, _ in (self._simulators[name], self._simulator(sampled, name))
            )
            errors.append(np.max(np.abs(approximate - exact) / np.maximum(exact.max(axis=0), 1e-300)))
        return float(np.max(errors))


def _keys(data: Data) -> list[tuple[Any, ...]]:
    numbers = np.nan_to_num(np.column_stack([data.time, *data.overrides.values()]), nan=-np.inf)
    return [(name, *row) for name, row in zip(data.observable.tolist(), numbers.tolist(), strict=True)]
