"""What is measured, and with how much noise."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from sweep.study.noun import Noun, number


def _size_or_formula(value: Any) -> float | str:
    if not isinstance(value, str) and number(value) < 0:
        raise ValueError(f"must be 0 or more, not {value:g}.")
    return value if isinstance(value, str) else float(value)


# A formula is over parameters and `maximum`, the readout's peak at the nominal values.
Size = Annotated[float | str, BeforeValidator(_size_or_formula)]


class Noise(Noun):
    """Gaussian, with variance sd^2 + (relative * value)^2; or Gaussian in the logarithm, with `log_sd`."""

    sd: Size | None = None
    relative: Size | None = None
    log_sd: Size | None = None

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.log_sd is not None and (self.sd is not None or self.relative is not None):
            raise ValueError("log_sd cannot be combined with sd or relative.")
        if not (self.sd or self.relative or self.log_sd):
            raise ValueError("needs sd, relative or log_sd above 0.")
        return self


class Observable(Noun):
    formula: str
    noise: Noise | None = None


ObservableOrFormula = Annotated[
    Observable, BeforeValidator(lambda entry: {"formula": entry} if isinstance(entry, str) else entry)
]
