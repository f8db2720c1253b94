"""Edges from pairwise information, and two ways to remove the indirect ones. Data are normal scores."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from sweep.analysis.arrays import Floats
from sweep.analysis.information.neighbours import neighbour_information
from sweep.analysis.information.variables import Variable
from sweep.analysis.threads import usable_cores

Adjacency = NDArray[np.bool_]

NULL_SHUFFLES = 100
CONDITIONAL_SHUFFLES = (5, 12, 40)  # a test stops at the first of these counts that leaves no doubt
CLOSE_POINTS = 5


def pairwise_information(scores: Floats, k: int) -> Floats:
    columns = [Variable.continuous(column) for column in scores.T]
    pairs = list(combinations(columns, 2))
    information = np.zeros((len(columns), len(columns)))
    with ThreadPoolExecutor(usable_cores()) as pool:
        values = pool.map(lambda pair: neighbour_information(pair[0], pair[1], k=k), pairs)
        information[np.triu_indices(len(columns), 1)] = list(values)
    return information + information.T


def chance_information(scores: Floats, k: int, level: float, random: np.random.Generator) -> float:
    """What an unrelated pair passes with probability `level`. All columns hold the same scores, so one null
    serves every pair."""
    column = Variable.continuous(scores[:, 0])
    null = [
        neighbour_information(column, column[random.permutation(len(column))], k=k)
        for _ in range(NULL_SHUFFLES)
    ]
    return _bar(null, level, k / len(column))


def _bar(null: list[float], level: float, neighbour_share: float) -> float:
    """What one more shuffle would pass with probability `level`, which lies far beyond what they can count.

    The tail is Student's, skewed as a gamma's is (Wilson and Hilferty). Simulated nulls have a skewness of
    1.2 to 2 times sqrt(k / rows), and to ignore it lets several times too many false edges through.
    """
    skew, symmetric = min(2 * np.sqrt(neighbour_share), 1), -stdtrit(len(null) - 1, level)
    skewed = 2 / skew * ((1 + skew * symmetric / 6 - skew**2 / 36) ** 3 - 1)
    return float(np.mean(null) + skewed * _predictive_spread(null))


def _predictive_spread(null: list[float]) -> float:
    return float(np.std(null, ddof=1) * np.sqrt(1 + 1 / len(null)))


def prune_by_inequality(information: Floats, edges: Adjacency, tolerance: float) -> Adjacency:
    """The data-processing inequality: each triangle's clearly weakest side goes. All are marked first."""
    linked = np.where(edges, information, -np.inf)
    best_detour = np.array([np.minimum(row, linked).max(axis=1) for row in linked])
    return edges & ~(information < (1 - tolerance) * best_detour)


def prune_by_conditioning(scores: Floats, edges: Adjacency, k: int, level: float, seed: int) -> Adjacency:
    """An edge goes if some common neighbour explains it. None is ever added: conditioning on a common effect
    makes dependence."""
    columns = [Variable.continuous(column) for column in scores.T]

    def survives(pair: tuple[int, int]) -> bool:
        x, y = columns[pair[0]], columns[pair[1]]
        between = [columns[other] for other in np.flatnonzero(edges[pair[0]] & edges[pair[1]])]
        left = sorted(((neighbour_information(x, y, z, k), z) for z in between), key=lambda each: each[0])
        random, safe = np.random.default_rng([seed, *pair]), np.inf
        for information, z in left:
            if information > safe:
                break
            significant, null = _local_test(information, x, y, z, k, level, random)
            if not significant:
                return False
            # Nulls differ little between neighbours, so values far above this one need no shuffles.
            safe = max(float(np.mean(null)), 0) + 12 * _predictive_spread(null)
        return True

    pairs = list(zip(*np.nonzero(np.triu(edges)), strict=True))
    kept = np.zeros_like(edges)
    with ThreadPoolExecutor(usable_cores()) as pool:
        kept[np.triu(edges)] = list(pool.map(survives, pairs))
    return kept | kept.T


def _local_test(
    information: float,
    x: Variable,
    y: Variable,
    z: Variable,
    k: int,
    level: float,
    random: np.random.Generator,
) -> tuple[bool, list[float]]:
    """Shuffles x among points close in z. A global shuffle would break its tie to z too, and test that."""
    order = np.argsort(z.points[:, 0])
    x, y, z = x[order], y[order], z[order]
    groups = np.arange(len(order)) // CLOSE_POINTS
    null: list[float] = []
    for count in CONDITIONAL_SHUFFLES:
        while len(null) < count:
            null.append(neighbour_information(x[np.argsort(groups + random.random(len(order)))], y, z, k))
        low, bar, high = (_bar(null, each, k / len(order)) for each in (0.2, level, level / 5))
        if not low <= information <= high:
            break
    return information > bar, null
