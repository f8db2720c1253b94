"""Exact quantiles of more values than memory holds, in two passes over their blocks.

The first pass keeps every so-manyth of each block's sorted values. These marks bracket any rank, whatever the
order of the values. The second pass counts what lies below each bracket and keeps what lies inside it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]


class Marks(NamedTuple):
    size: int
    values: Floats


class Bracket(NamedTuple):
    rank: float  # from 0, and between two values where it is not whole
    low: float
    high: float


class Found(NamedTuple):
    below: int  # or equal to the bracket's lower end
    inside: Floats


def spacing(values_in_a_block: int, levels: int) -> int:
    """With this, both passes keep about as much."""
    return max(1, math.isqrt(values_in_a_block // levels))


def in_order(values: Floats) -> Floats:
    """Without NaN."""
    ordered = np.sort(values, axis=None)
    return ordered[: np.searchsorted(ordered, np.nan)]


def marks(ordered: Floats, step: int) -> Marks:
    return Marks(len(ordered), ordered[step - 1 :: step].copy())


def brackets(blocks: Sequence[Marks], step: int, levels: Sequence[float]) -> list[Bracket]:
    merged = np.concatenate([[-np.inf], np.sort(np.concatenate([each.values for each in blocks])), [np.inf]])
    count, unmarked = sum(each.size for each in blocks), len(blocks) * (step - 1)
    found = []
    for rank in (level * (count - 1) for level in levels if count):
        # At least j * step values are at or below mark j, and at most (j - 1) * step + unmarked are below it.
        low, high = (math.floor(rank) - unmarked) // step + 1, math.ceil((math.ceil(rank) + 1) / step)
        found.append(Bracket(rank, merged[max(low, 0)], merged[min(high, len(merged) - 1)]))
    return found


def look_inside(ordered: Floats, bracket: Bracket) -> Found:
    below = int(np.searchsorted(ordered, bracket.low, "right"))
    return Found(below, ordered[below : np.searchsorted(ordered, bracket.high)].copy())


def quantile(bracket: Bracket, blocks: Sequence[Found]) -> float:
    """Interpolated linearly, as NumPy's is."""
    inside = np.sort(np.concatenate([each.inside for each in blocks]))
    known = np.concatenate([[bracket.low], inside, [bracket.high]])
    below = sum(each.below for each in blocks)
    ranks = np.array([math.floor(bracket.rank), math.ceil(bracket.rank)])
    first, second = known.take(ranks - below + 1, mode="clip").tolist()
    share = bracket.rank % 1
    return first if first == second else (1 - share) * first + share * second
