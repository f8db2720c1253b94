"""A model that is a Python function."""

import hashlib
import inspect
import sys
import tokenize
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

from sweep.cache import source_file
from sweep.errors import InputError, suggestion

# Arguments that are supplied by name. Every other argument is a parameter of the model.
SUPPLIED = ("times", "parameters", "rng", "experiment")


@dataclass(frozen=True, eq=False)
class PythonModel:
    """A function that returns a mapping from each output's name to its values at `times`.

    Its source is all that reaches workers. Nothing runs that source until `function` is first used.
    """

    file: str
    name: str
    text: str = field(repr=False)
    state_variables: tuple[str, ...] = ()  # the outputs, known once a study has called the function

    @cached_property
    def function(self) -> Callable[..., Any]:
        module = _execute(self.text, self.file)
        function = getattr(module, self.name, None)
        if not callable(function):
            raise InputError(
                f"{self.file} has no function {self.name!r}.{suggestion(self.name, vars(module))}"
            )
        return function

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """Each named argument's default."""
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        declared = inspect.signature(self.function).parameters.values()
        return {argument.name: argument.default for argument in declared if argument.kind in named}

    @cached_property
    def takes_keywords(self) -> bool:
        declared = inspect.signature(self.function).parameters.values()
        return any(argument.kind is inspect.Parameter.VAR_KEYWORD for argument in declared)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(name for name in self.arguments if name not in SUPPLIED)

    @cached_property
    def nominal(self) -> dict[str, float]:
        defaults = {name: self.arguments[name] for name in self.parameters}
        return {
            name: float(default)
            for name, default in defaults.items()
            if isinstance(default, Real) and not isinstance(default, bool)
        }

    @property
    def constant_parameters(self) -> tuple[str, ...]:
        return tuple(self.nominal)


def load_python_model(path: Path, function: str) -> PythonModel:
    try:
        with tokenize.open(path) as file:
            return PythonModel(path.name, function, file.read())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (SyntaxError, UnicodeError) as error:
        raise InputError(f"Cannot read {path} as Python source: {error}.") from None


@cache
def _execute(text: str, file: str) -> ModuleType:
    module = ModuleType(f"sweep_model_{hashlib.sha256(text.encode()).hexdigest()[:16]}")
    module.__file__ = file
    sys.modules[module.__name__] = module  # dataclasses and pickle look their module up
    try:
        exec(compile(text, source_file(text, file), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"Loading {file} raised {type(error).__name__}: {error}") from None
    return module
