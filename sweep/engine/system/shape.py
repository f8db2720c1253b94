"""What a kernel must know of its experiments in advance. Everything else about them is data."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf
from typing import Self

from sweep.study.experiments import Experiment

Formulas = tuple[tuple[str, str, bool], ...]  # the target, the formula, and whether it is relative


def formulas_of(experiment: Experiment) -> Formulas:
    """The inputs that edit the model. Experiments share a kernel only if these are the same."""
    inputs = sorted(experiment.inputs.items())
    return tuple((name, given.formula, given.relative) for name, given in inputs if given.formula is not None)


@dataclass(frozen=True)
class Shape:
    adjusted: tuple[str, ...]  # set or scaled
    targets: tuple[str, ...]  # of inputs
    held: frozenset[str]
    ramped: frozenset[str]
    formulas: Formulas
    equilibrates: bool
    seeks_steady_state: bool
    has_named_edges: bool

    @classmethod
    def of(cls, experiments: Collection[Experiment]) -> Self:
        inputs = [item for experiment in experiments for item in experiment.inputs.items()]
        return cls(
            adjusted=tuple(sorted({name for each in experiments for name in (*each.set, *each.scale)})),
            targets=tuple(sorted({name for name, _ in inputs})),
            held=frozenset(name for name, given in inputs if given.hold or given.linear),
            ramped=frozenset(name for name, given in inputs if given.linear),
            formulas=formulas_of(next(iter(experiments))),
            equilibrates=any(each.equilibrate for each in experiments),
            seeks_steady_state=any(
                each.equilibrate is True or each.output_times[-1] == inf for each in experiments
            ),
            has_named_edges=any(isinstance(value, str) for _, given in inputs for value in given.values),
        )
