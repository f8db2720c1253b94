"""The largest set of parameters in which every member is (delta, zeta)-identifiable: compiled kernels.

They work on the correlation form of F. There the diagonal of the inverse is each member's variance inflation,
1 / (1 - rho^2). A passing set is well conditioned by definition, so its inverse is safe to update in place.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from sweep.analysis.fisher import Floats
from sweep.errors import InputError

EXACT_UP_TO = 16  # sensitive parameters
SMALLEST_DELTA = 1e-6
_RIDGE = 1e-9  # lets a singular matrix be inverted, far beyond any inflation that passes
_TIE = 1e-5  # relative; solver error must not decide between parameters that are alike in theory

Indices = NDArray[np.int64]
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")


@dataclass(frozen=True)
class Thresholds:
    """A parameter passes if F_ii > zeta and its correlation with the other free ones is below 1 - delta."""

    delta: float = 0.05
    zeta: float = 1.0

    def __post_init__(self) -> None:
        if not SMALLEST_DELTA <= self.delta < 1:
            raise InputError(f"delta must be at least {SMALLEST_DELTA:g} and below 1, not {self.delta:g}.")
        if not 0 <= self.zeta < np.inf:
            raise InputError(f"zeta must be a finite number, 0 or more, not {self.zeta:g}.")

    @property
    def inflation(self) -> float:
        return 1 / (self.delta * (2 - self.delta))


def largest_sets(fisher: Floats, thresholds: Thresholds, exact_up_to: int = EXACT_UP_TO) -> NDArray[np.bool_]:
    """For each (..., p, p) matrix, which parameters are in its set.

    The set is a largest one where at most `exact_up_to` parameters are sensitive, and otherwise one that no
    single parameter can join. Among equals, the more sensitive parameters are kept.
    """
    matrices = np.ascontiguousarray(fisher, dtype=np.float64).reshape(-1, *fisher.shape[-2:])
    kept = np.zeros(matrices.shape[:2], dtype=np.bool_)
    _mark_sets(matrices, thresholds.inflation, float(thresholds.zeta), exact_up_to, kept)
    return kept.reshape(fisher.shape[:-1])


@_compiled
def _mark_sets(
    matrices: Floats, limit: float, zeta: float, exact_up_to: int, kept: NDArray[np.bool_]
) -> None:
    for index in range(len(matrices)):
        order = _by_falling_sensitivity(matrices[index], zeta)
        correlation = _correlation(matrices[index], order)
        exact = len(order) <= exact_up_to
        members = _branch_and_bound(correlation, limit) if exact else _by_elimination(correlation, limit)
        for member in members:
            kept[index, order[member]] = True


@_compiled
def _by_falling_sensitivity(fisher: Floats, zeta: float) -> Indices:
    order, size = np.empty(len(fisher), np.int64), 0
    for new in range(len(fisher)):
        if fisher[new, new] > zeta:
            place = size
            while place and fisher[order[place - 1], order[place - 1]] < fisher[new, new] * (1 - _TIE):
                order[place] = order[place - 1]
                place -= 1
            order[place] = new
            size += 1
    return order[:size]


@_compiled
def _correlation(fisher: Floats, order: Indices) -> Floats:
    size = len(order)
    scale, correlation = np.empty(size), np.empty((size, size))
    for i in range(size):
        scale[i] = 1 / np.sqrt(fisher[order[i], order[i]])
    for i in range(size):
        for j in range(size):
            correlation[i, j] = fisher[order[i], order[j]] * scale[i] * scale[j]
    return correlation


@numba.njit(cache=True, nogil=True, error_model="numpy", inline="always")
def _join(
    correlation: Floats, members: Indices, size: int, inverse: Floats, grown: Floats, limit: float
) -> bool:
    """Whether members[: size + 1] pass, given the inverse for members[:size]. If so, `grown` is theirs."""
    new = members[size]
    for j in range(size):
        grown[size, j] = 0.0  # this row holds the regression of the newcomer on the members
    for i in range(size):
        overlap = correlation[new, members[i]]
        for j in range(size):
            grown[size, j] += overlap * inverse[i, j]
    unexplained = 1.0
    for j in range(size):
        unexplained -= grown[size, j] * correlation[new, members[j]]
    inflation = 1 / max(unexplained, _RIDGE)
    passes = inflation < limit
    for i in range(size):
        passes &= inverse[i, i] + grown[size, i] ** 2 * inflation < limit
    if passes:
        for i in range(size):
            weight = grown[size, i] * inflation
            for j in range(size):
                grown[i, j] = inverse[i, j] + weight * grown[size, j]
            grown[i, size] = -weight
        for j in range(size):
            grown[size, j] *= -inflation
        grown[size, size] = inflation
    return passes


@_compiled
def _branch_and_bound(correlation: Floats, limit: float) -> Indices:
    """Subsets of a passing set pass too, so a depth-first search need only extend sets that do."""
    count = len(correlation)
    inverses = np.empty((count + 1, count, count))
    members, best = np.zeros(count + 1, np.int64), np.empty(0, np.int64)
    size = 0
    while size >= 0:
        if size + count - members[size] <= len(best):
            size -= 1
            members[size] += 1
        elif _join(correlation, members, size, inverses[size], inverses[size + 1], limit):
            size += 1
            members[size] = members[size - 1] + 1
            if size > len(best):
                best = members[:size].copy()
        else:
            members[size] += 1
    return best


@_compiled
def _by_elimination(correlation: Floats, limit: float) -> Indices:
    """Drop the most redundant until all pass, then offer the dropped a place again, most sensitive first."""
    count = len(correlation)
    survives = _survivors(correlation, limit)
    members, inverse = np.empty(count, np.int64), np.empty((count, count))
    size = 0
    for turn in (True, False):
        for new in range(count):
            if survives[new] == turn:
                members[size] = new
                size += _join(correlation, members, size, inverse, inverse, limit)
    return members[:size]


@_compiled
def _survivors(correlation: Floats, limit: float) -> NDArray[np.bool_]:
    count = len(correlation)
    inverse = _ridge_inverse(correlation)
    survives, pivot = np.ones(count, np.bool_), np.empty(count)
    for _ in range(count):
        worst, inflation = 0, 0.0
        for i in range(count):
            if survives[i] and inverse[i, i] >= inflation * (1 - _TIE):
                worst, inflation = i, inverse[i, i]
        if inflation < limit:
            break
        survives[worst] = False
        for j in range(count):
            pivot[j] = inverse[worst, j]
        for i in range(count):
            if survives[i]:
                weight = pivot[i] / inflation
                for j in range(count):
                    inverse[i, j] -= weight * pivot[j]
    return survives


@_compiled
def _ridge_inverse(correlation: Floats) -> Floats:
    """Gauss-Jordan elimination in place, which a positive definite matrix lets go without pivoting."""
    count = len(correlation)
    inverse, pivot = correlation.copy(), np.empty(count)
    for k in range(count):
        scale = 1 / (inverse[k, k] + _RIDGE)
        for j in range(count):
            pivot[j] = inverse[k, j] * scale
        pivot[k] = scale
        for i in range(count):
            weight, inverse[i, k] = inverse[i, k], 0.0
            for j in range(count):
                inverse[i, j] -= weight * pivot[j]
        for j in range(count):
            inverse[k, j] = pivot[j]
    return inverse
