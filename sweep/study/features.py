"""Features: one number for each run."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

from sweep.study.noun import Noun, one_of

Stat = Literal["max", "min", "final", "mean", "area", "time_of_max", "period", "peaks"]


class Feature(Noun):
    """A statistic of an observable over the whole run, from time 0 to the last output."""

    of: str
    stat: Annotated[Stat, BeforeValidator(lambda stat: one_of(stat, get_args(Stat)))]
