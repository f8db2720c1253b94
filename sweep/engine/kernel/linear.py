"""Linear systems whose pattern is known when the kernel is written."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from sweep.engine.codegen.memory import Array
from sweep.engine.kernel.lane import Lane
from sweep.expressions import ZERO, Expr
from sweep.expressions.functions import dot, fma

Matrix = Mapping[tuple[int, int], Expr]

MOST_UNROLLED_UPDATES = 6000  # beyond this, compiling the factorisation costs more than it saves


class Factors(Protocol):
    def __init__(self, lane: Lane, matrix: Matrix, size: int) -> None:
        """Write the code that factorises."""

    def solve(self, right: Sequence[Expr]) -> list[Expr]: ...


class Pivot(NamedTuple):
    index: int
    rows: list[int]  # those left that have an entry in its column
    columns: list[int]


def elimination_order(pattern: Sequence[tuple[int, int]], size: int) -> list[Pivot]:
    """Diagonal pivots, each time the one that Markowitz's count says will fill in least."""
    rows: dict[int, set[int]] = {index: set() for index in range(size)}
    columns: dict[int, set[int]] = {index: set() for index in range(size)}
    for row, column in pattern:
        if row != column:
            columns[row].add(column)
            rows[column].add(row)
    pivots = []
    while rows:
        index = min(rows, key=lambda candidate: len(rows[candidate]) * len(columns[candidate]))
        below, beside = rows.pop(index), columns.pop(index)
        for row in below:
            columns[row] = (columns[row] | beside) - {row, index}
        for column in beside:
            rows[column] = (rows[column] | below) - {column, index}
        pivots.append(Pivot(index, sorted(below), sorted(beside)))
    return pivots


class SparseFactors:
    """L D U, with no pivoting at run time.

    A bad pivot shows as a large error estimate. The step then shrinks, which makes the diagonal dominant.
    """

    def __init__(self, lane: Lane, matrix: Matrix, size: int) -> None:
        self.code = lane.code
        self.pivots = elimination_order(list(matrix), size)
        pattern = [
            position
            for k, rows, columns in self.pivots
            for position in ((k, k), *((i, k) for i in rows), *((k, j) for j in columns))
        ]
        array = lane.memory.array(len(pattern), scratch=True)
        self.entries = dict(zip(pattern, array, strict=True))  # the diagonal holds reciprocals
        entries = {position: matrix.get(position, ZERO) for position in pattern}
        if sum(len(rows) * len(columns) for _, rows, columns in self.pivots) <= MOST_UNROLLED_UPDATES:
            self.code.assign(array, self._eliminated(entries).values())
        else:
            self.code.assign(array, entries.values())
            self._eliminate_by_tables(array)

    def solve(self, right: Sequence[Expr]) -> list[Expr]:
        x = list(right)
        for k, rows, _ in self.pivots:
            for i in rows:
                x[i] = fma(-self.entries[i, k], x[k], x[i])
        # Keeping the halves apart, each in its own order, lets values die early and spares registers.
        order = [pivot.index for pivot in self.pivots]
        for k, kept in zip(order, self.code.keep_all([x[k] for k in order]), strict=True):
            x[k] = kept
        rank = {k: position for position, k in enumerate(order)}
        for k, _, columns in reversed(self.pivots):
            known = sorted(columns, key=rank.__getitem__, reverse=True)
            x[k] = dot([-self.entries[k, j] for j in known], [x[j] for j in known], x[k] * self.entries[k, k])
        return x

    def _eliminated(self, a: dict[tuple[int, int], Expr]) -> dict[tuple[int, int], Expr]:
        for k, rows, columns in self.pivots:
            a[k, k] = 1 / a[k, k]
            for i in rows:
                a[i, k] *= a[k, k]
                for j in columns:
                    a[i, j] = fma(-a[i, k], a[k, j], a[i, j])
            for j in columns:
                a[k, j] *= a[k, k]
        return a

    def _eliminate_by_tables(self, a: Array) -> None:
        """The same arithmetic as loops. Each pivot's entries are adjacent: itself, its column, its row."""
        code, slot = self.code, {position: number for number, position in enumerate(self.entries)}
        diagonal = [slot[k, k] for k, _, _ in self.pivots]
        column_start = [first + 1 for first in diagonal]
        row_start = [first + len(pivot.rows) for first, pivot in zip(column_start, self.pivots, strict=True)]
        row_end = [*diagonal[1:], len(slot)]
        target = code.table([slot[i, j] for _, rows, columns in self.pivots for i in rows for j in columns])
        update = code.memory.index()
        code.set_index(update, 0)
        with code.loop(0, len(self.pivots)) as k:
            pivot, first, middle, last = (
                code.table(t)(k) for t in (diagonal, column_start, row_start, row_end)
            )
            code.set(a[pivot], 1 / a[pivot])
            with code.loop(first, middle) as below:
                code.set(a[below], a[below] * a[pivot])
                with code.loop(middle, last) as beside:
                    entry = a[target(update)]
                    code.set(entry, fma(-a[below], a[beside], entry))
                    code.advance(update)
            with code.loop(middle, last) as beside:
                code.set(a[beside], a[beside] * a[pivot])


class PivotedFactors:
    """LAPACK's dense LU with partial pivoting, for one lane."""

    def __init__(self, lane: Lane, matrix: Matrix, size: int) -> None:
        self.code, self.buffers = lane.code, lane.buffers
        self.columns = lane.memory.array(size * size)
        self.order, self.size, self.one, self.info = (lane.memory.array(count) for count in (size, 1, 1, 1))
        for position in self.code.counting(size * size):
            self.code.set(self.columns[position], 0)
        self.code.assign((self.columns[j * size + i] for i, j in matrix), matrix.values())
        self.code.assign([self.size[0], self.one[0]], map(_as_c_int, (max(size, 1), 1)))
        if size:
            self.buffers.lapack_factor.call(
                self.size, self.size, self.columns, self.size, self.order, self.info
            )

    def solve(self, right: Sequence[Expr]) -> list[Expr]:
        x, n = self.code.memory.array(len(right)), self.size
        self.code.assign(x, right)
        if right:
            letter = self.buffers.lapack_letter
            self.buffers.lapack_solve.call(letter, n, self.one, self.columns, n, self.order, x, n, self.info)
        return list(x)


def _as_c_int(number: int) -> Expr:
    """The float whose first four bytes are this integer, in either byte order."""
    return Expr("bits", data=number << 32 | number)
