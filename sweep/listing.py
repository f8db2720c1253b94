"""Names in a sentence."""

from collections.abc import Iterable

_WHOLE_UP_TO = 50
_SHOWN_OF_MORE = 10


def abridged(names: Iterable[str]) -> str:
    """Separated by commas. Of hundreds, which would push all else off the screen, the first and a count."""
    names = list(names)
    if len(names) <= _WHOLE_UP_TO:
        return ", ".join(names)
    return f"{', '.join(names[:_SHOWN_OF_MORE])} and {len(names) - _SHOWN_OF_MORE:,} more"
