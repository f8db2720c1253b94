"""Stimuli: what an experiment does to one quantity over time."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, StrictBool, field_validator, model_validator

from sweep.study.noun import Count, Noun, number

FORMS = ("pulses", "steps", "linear", "doses", "formula")


def _number_or_name(value: Any) -> float | str:
    return value if isinstance(value, str) else number(value)


def _pair(value: Any) -> Any:
    if isinstance(value, str) or not hasattr(value, "__len__") or len(value) != 2:
        raise ValueError(f"expected a pair [time, value], not {value!r}.")
    return value


Value = Annotated[float | str, BeforeValidator(_number_or_name)]  # a string is a parameter's name
Points = tuple[Annotated[tuple[Value, Value], BeforeValidator(_pair)], ...]


class Pulses(Noun):
    """`count` pulses of one `width`, with `gap` from the end of each to the start of the next."""

    level: Value
    start: Value = 0.0
    width: Value
    gap: Value = 0.0
    count: Count = 1
    base: Value | None = None  # between pulses; by default the target's value before the stimulus

    @field_validator("start", "width", "gap")
    @classmethod
    def _is_a_duration(cls, value: float | str) -> float | str:
        if not isinstance(value, str) and value < 0:
            raise ValueError(f"must be 0 or more, not {value:g}.")
        return value

    @model_validator(mode="after")
    def _has_a_gap(self) -> Self:
        if self.count > 1 and "gap" not in self.model_fields_set:
            raise ValueError(f"{self.count} pulses need a gap: the time from the end of one to the next.")
        return self


class Input(Noun):
    """Exactly one of the forms."""

    pulses: Pulses | None = None
    steps: Points | None = None  # [time, value]
    linear: Points | None = None  # [time, value], joined by straight lines
    doses: Points | None = None  # [time, added]
    formula: str | None = None
    hold: StrictBool = False  # keep a dynamic species at the value, rather than let it evolve from there
    relative: StrictBool = False  # values are multiples of each sample's own

    @field_validator("steps", "linear", "doses")
    @classmethod
    def _is_in_order(cls, points: Points | None) -> Points | None:
        if points == ():
            raise ValueError("needs at least one [time, value].")
        times = [time for time, _ in points or () if not isinstance(time, str)]
        if times and times[0] < 0:
            raise ValueError(f"time {times[0]:g} is before the run starts, at 0.")
        for earlier, later in pairwise(times):
            if later < earlier:
                raise ValueError(f"time {later:g} comes after {earlier:g}; list the points in order of time.")
        return points

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        given = [form for form in FORMS if getattr(self, form) is not None]
        if len(given) != 1:
            found = " and ".join(given) or "none"
            raise ValueError(f"an input has exactly one of {', '.join(FORMS)}; this has {found}.")
        if self.doses and self.hold:
            raise ValueError("doses add to a value and cannot hold it; use steps with hold = true.")
        return self

    @property
    def values(self) -> list[float | str]:
        """Every number, or name in place of one."""
        if self.pulses:
            return [value for key, value in self.pulses if key != "count" and value is not None]
        return [value for point in self.steps or self.linear or self.doses or () for value in point]
