"""Checks of the options that analyses take."""

from collections.abc import Collection

from sweep.errors import InputError, suggestion


def chosen(option: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        hint = suggestion(str(value), choices)
        raise InputError(f"The {option} {value!r} is not one of {', '.join(choices)}.{hint}")
    return value


def at_least(least: float, **options: float) -> None:
    for option, value in options.items():
        if not value >= least:
            raise InputError(f"{option} must be {least:g} or more, not {value:g}.")
