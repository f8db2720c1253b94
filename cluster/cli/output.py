"""What commands print: results on standard output, as a table or JSON, and notes on standard error."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CELLS_AT_A_TIME = 50_000

Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
Partial = Annotated[bool, typer.Option("--partial", help="Read a cube that is not complete.")]


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_json(result: Any) -> None:
    """Print strict JSON: NaN becomes null, and infinities become "inf" and "-inf"."""
    print(json.dumps(_plain(result), indent=2, allow_nan=False))


def print_json_rows(summary: Mapping[str, Any], table: Mapping[str, "NDArray[Any]"]) -> None:
    """As `print_json` of the summary and its "rows", a line to each, without holding them all as text."""
    from pydantic_core import to_json  # writes numbers several times faster than json

    opening, _, closing = json.dumps(_plain({**summary, "rows": []}), indent=2).rpartition("[]")
    count, step = len(next(iter(table.values()))), max(1, _CELLS_AT_A_TIME // len(table))
    print(opening, end="[")
    for start in range(0, count, step):
        rows = zip(*(_plain_column(values[start : start + step]) for values in table.values()), strict=True)
        lines = (to_json(dict(zip(table, row, strict=True)), ensure_ascii=True).decode() for row in rows)
        print(",\n    " if start else "\n    ", ",\n    ".join(lines), sep="", end="")
    print("\n  ]" if count else "]", closing, sep="")


def _plain_column(values: "NDArray[Any]") -> list[Any]:
    is_plain = values.dtype.kind in "iuf" and (abs(values) < math.inf).all()
    return values.tolist() if is_plain else _plain(values)


def _plain(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print aligned columns, numbers to the right. Nothing is wrapped or cut, so pipes get it whole."""
    rows = list(rows)
    lines = [list(columns), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(_is_number(row[i]) for row in rows) for i in range(len(columns))]
    for line in lines:
        cells = zip(line, widths, numeric, strict=True)
        print("  ".join(f"{cell:{'>' if right else '<'}{width}}" for cell, width, right in cells).rstrip())


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _cell(value: Any) -> str:
    if not _is_number(value):
        return "" if value is None else str(value)
    return f"{value:,}" if isinstance(value, Integral) else f"{value:.6g}"
