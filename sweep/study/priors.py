"""Distributions of single parameters."""

import math
from typing import Annotated, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, StrictBool, model_validator

from sweep.errors import InputError
from sweep.study.noun import Noun, Number, Positive, one_of

Family = Literal["loguniform", "uniform", "lognormal", "normal", "gamma"]

# The sets of keys that describe each family. A set that gives no location takes the nominal value's.
_FORMS: dict[str, list[tuple[str, ...]]] = {
    "loguniform": [("low", "high"), ("fold",)],
    "uniform": [("low", "high")],
    "lognormal": [("median", "sigma"), ("sigma",)],
    "normal": [("mean", "sd"), ("sd",)],
    "gamma": [("shape", "rate")],
}
_KEYS = tuple(dict.fromkeys(key for forms in _FORMS.values() for form in forms for key in form))


class Prior(Noun):
    dist: Annotated[Family, BeforeValidator(lambda dist: one_of(dist, get_args(Family)))]
    low: Number | None = None
    high: Number | None = None
    fold: Number | None = None  # from nominal / fold to nominal * fold
    median: Positive | None = None
    sigma: Positive | None = None  # the standard deviation of the natural logarithm
    mean: Number | None = None
    sd: Positive | None = None
    shape: Positive | None = None
    rate: Positive | None = None
    value: Number | None = None  # the nominal value, in place of the model's
    nuisance: StrictBool = False  # marginalised, and never counted
    per: Literal["experiment"] | None = None  # drawn anew for each experiment

    @model_validator(mode="after")
    def _is_one_distribution(self) -> Self:
        given = tuple(self._numbers)
        if given not in _FORMS[self.dist]:
            forms = ", or ".join(" and ".join(form) for form in _FORMS[self.dist])
            raise ValueError(f"{self.dist} takes {forms}; this has {' and '.join(given) or 'none of them'}.")
        if self.fold is not None and self.fold <= 1:
            raise ValueError(f"fold must be greater than 1, not {self.fold:g}.")
        if self.low is not None and self.high is not None:
            if self.dist == "loguniform" and self.low <= 0:
                raise ValueError(
                    f"loguniform needs low above 0, not {self.low:g}: give values, not logarithms."
                )
            if self.low >= self.high:
                raise ValueError(f"low ({self.low:g}) must be less than high ({self.high:g}).")
        return self

    @property
    def _numbers(self) -> dict[str, float]:
        return {key: getattr(self, key) for key in _KEYS if getattr(self, key) is not None}

    def around(self, nominal: float | None) -> Self:
        """The same prior with its location spelt out."""
        given = self._numbers
        if len(given) == 2:
            return self
        if nominal is None or not math.isfinite(nominal):
            raise InputError(
                "this prior lies around a value that the model does not give; add value = NUMBER."
            )
        if self.dist == "normal":
            return self.replace(mean=nominal)
        if nominal <= 0:
            raise InputError(
                f"{self.dist} needs a positive value to lie around, and this one is {nominal:g}."
            )
        if self.dist == "lognormal":
            return self.replace(median=nominal)
        return self.replace(low=nominal / given["fold"], high=nominal * given["fold"], fold=None)

    def quantile(self, probability: NDArray[np.float64]) -> NDArray[np.float64]:
        """The inverse of the distribution function. The prior needs a location: see `around`."""
        first, second = self._numbers.values()
        if self.dist == "uniform":
            return first + (second - first) * probability
        if self.dist == "loguniform":
            return np.exp(math.log(first) + (math.log(second) - math.log(first)) * probability)

        from scipy.special import gammaincinv, ndtri

        if self.dist == "normal":
            return first + second * ndtri(probability)
        if self.dist == "lognormal":
            return first * np.exp(second * ndtri(probability))
        return gammaincinv(first, probability) / second

    @property
    def middle(self) -> float:
        """The median."""
        if self.dist == "loguniform":
            return math.prod(map(math.sqrt, self._numbers.values()))
        return float(self.quantile(np.array(0.5)))
