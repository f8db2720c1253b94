"""Points in the unit cube. Any range of a design's rows is drawn without the rows before it.

Every number is a function of (seed, column, row), so nothing depends on blocks or workers.
"""

from functools import cache

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

MOST_SAMPLES = 2**30  # beyond this, a stratum and its jitter no longer fit in a double together
MOST_SOBOL_COLUMNS = 21201  # the size of Joe and Kuo's table of direction numbers

_ROUNDS = 8
_JITTER, _RANDOM, _SOBOL = 8, 9, 10  # a column's keys after those of the Feistel rounds
_SOBOL_BITS = 30
_TILE = 1024  # rows permuted together, few enough to stay in the first-level cache


def unit_rows(method: str, seed: int, samples: int, columns: int, rows: range) -> NDArray[np.float64]:
    """Some rows of a design with `samples` rows, as (column, row). All lie strictly between 0 and 1."""
    points = np.empty((columns, len(rows)))
    if method == "lhs":
        _latin_hypercube(seed, samples, max(4, ((samples - 1).bit_length() + 1) // 2), rows.start, points)
    elif method == "random":
        _random(seed, rows.start, points)
    elif method == "sobol":
        _sobol(seed, _sobol_directions(columns), rows.start, points)
    else:
        raise ValueError(f"no sampler is called {method!r}")
    return points


@njit(inline="always")
def mix(x: np.uint64) -> np.uint64:
    """The SplitMix64 step (Steele, Lea and Flood 2014)."""
    x = x + uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> uint64(27))) * uint64(0x94D049BB133111EB)
    return x ^ (x >> uint64(31))


@njit
def _key(seed: int, column: int, purpose: int) -> np.uint64:
    return mix(mix(mix(uint64(seed)) ^ uint64(column)) ^ uint64(purpose))


@njit
def _feistel(numbers: NDArray[np.uint64], keys: NDArray[np.uint64], half: np.uint64) -> None:
    """Apply a keyed permutation of the numbers below 4^half, in place. The inner loop is vector code."""
    low_bits = (uint64(1) << half) - uint64(1)
    for key in keys:
        for i in range(numbers.size):
            left, right = numbers[i] >> half, numbers[i] & low_bits
            numbers[i] = (right << half) | (left ^ (mix(key ^ right) & low_bits))


@njit
def _strata(keys: NDArray[np.uint64], samples: int, half: int, first: int, out: NDArray[np.float64]) -> None:
    """Permute consecutive rows within 0 ... samples - 1, by permuting again each that lands outside."""
    walking, places = np.empty(out.size, np.uint64), np.empty(out.size, np.uint64)
    for i in range(out.size):
        walking[i], places[i] = first + i, i
    count = out.size
    while count:
        _feistel(walking[:count], keys, uint64(half))
        outside = uint64(0)
        for i in range(count):  # no branch, since it could not be predicted
            stratum, place = walking[i], places[i]
            out[place] = np.int64(stratum)
            walking[outside], places[outside] = stratum, place
            outside += uint64(stratum >= uint64(samples))
        count = int(np.int64(outside))


@njit(nogil=True, cache=True, error_model="numpy")
def _latin_hypercube(seed: int, samples: int, half: int, first: int, points: NDArray[np.float64]) -> None:
    keys = np.empty(_ROUNDS, np.uint64)
    for column in range(points.shape[0]):
        for step in range(_ROUNDS):
            keys[step] = _key(seed, column, step)
        jitter_key, values = _key(seed, column, _JITTER), points[column]
        for start in range(0, values.size, _TILE):
            tile = values[start : start + _TILE]
            _strata(keys, samples, half, first + start, tile)
            for i in range(tile.size):
                jitter = np.int64(mix(jitter_key ^ uint64(first + start + i)) >> uint64(44))
                tile[i] = (tile[i] + (jitter + 0.5) / 2**20) / samples


@njit(nogil=True, cache=True, error_model="numpy")
def _random(seed: int, first: int, points: NDArray[np.float64]) -> None:
    for column in range(points.shape[0]):
        key = _key(seed, column, _RANDOM)
        for i in range(points.shape[1]):
            points[column, i] = (np.int64(mix(key ^ mix(uint64(first + i))) >> uint64(12)) + 0.5) / 2**52


@cache
def _sobol_directions(columns: int) -> NDArray[np.int64]:
    from scipy.stats import qmc

    # SciPy's public way to reach a row takes time in proportion to the rows before it.
    return qmc.Sobol(columns, scramble=False, bits=_SOBOL_BITS)._sv.astype(np.int64)


@njit
def _scramble(key: np.uint64, number: int) -> int:
    """Matousek's linear scramble: each digit is added to a keyed choice of the digits after it."""
    scrambled = 0
    for bit in range(_SOBOL_BITS):
        if number >> bit & 1:
            scrambled ^= 1 << bit | int(np.int64(mix(key ^ uint64(bit)) >> uint64(1))) & ((1 << bit) - 1)
    return scrambled


@njit(nogil=True, cache=True, error_model="numpy")
def _sobol(seed: int, directions: NDArray[np.int64], first: int, points: NDArray[np.float64]) -> None:
    steps = np.zeros(_SOBOL_BITS + 1, np.int64)
    for column in range(points.shape[0]):
        key = _key(seed, column, _SOBOL)
        point = np.int64(mix(key ^ uint64(_SOBOL_BITS)) >> uint64(64 - _SOBOL_BITS))  # a digital shift
        for bit in range(_SOBOL_BITS):
            steps[bit] = _scramble(key, directions[column, bit])
            if (first ^ first >> 1) >> bit & 1:
                point ^= steps[bit]
        for i in range(points.shape[1]):
            points[column, i] = (point + 0.5) / 2**_SOBOL_BITS
            changed = 0  # the one bit in which the next row's Gray code differs
            while (first + i) >> changed & 1:
                changed += 1
            point ^= steps[changed]
