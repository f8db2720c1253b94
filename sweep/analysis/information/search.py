"""Neighbour distances and counts in the maximum norm.

SciPy's tree visits every neighbour that it counts, and a marginal ball holds about sqrt(N) of them. Here a
box that lies wholly inside the ball is counted at once, and queries run in the tree's own order, so that
successive ones touch the same memory.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from sweep.analysis.information.variables import Floats, Indices

LEAF_SIZE = 16
_compiled = njit(cache=True, nogil=True)
_inlined = njit(inline="always")


class Tree(NamedTuple):
    """A balanced k-d tree. The root is node 1, and the children of node n are 2n and 2n + 1."""

    points: Floats  # reordered, so that every node is a slice
    rows: Indices  # where each point came from
    start: Indices
    stop: Indices
    low: Floats  # the corners of each node's bounding box
    high: Floats


def neighbour_distance(points: Floats, k: int) -> Floats:
    """The distance from each point to its k-th nearest other point; infinite if there are too few."""
    return _neighbour_distance(_tree(points), k)


def count_within(points: Floats, radius: Floats) -> Indices:
    """How many points, itself included, lie strictly within each point's radius."""
    if points.shape[1] > 1:
        return _count_in_tree(_tree(points), radius)
    rows = np.argsort(points[:, 0])
    counts = np.empty(len(points), np.int64)
    counts[rows] = _count_on_line(points[rows, 0], radius[rows])
    return counts


def _tree(points: Floats) -> Tree:
    count, width = points.shape
    nodes = 2 << ((count - 1) // LEAF_SIZE).bit_length()
    tree = Tree(
        np.array(points, dtype=np.float64, order="C"),
        np.arange(count),
        np.zeros(nodes, np.int64),
        np.full(nodes, count),
        np.empty((nodes, width)),
        np.empty((nodes, width)),
    )
    _grow(tree)
    return tree


@_compiled
def _grow(tree: Tree) -> None:
    points, rows, start, stop, low, high = tree
    for node in range(1, len(start)):
        widest = 0
        for axis in range(points.shape[1]):
            least, most = np.inf, -np.inf
            for i in range(start[node], stop[node]):
                least, most = min(least, points[i, axis]), max(most, points[i, axis])
            low[node, axis], high[node, axis] = least, most
            if most - least > high[node, widest] - low[node, widest]:
                widest = axis
        if 2 * node < len(start):
            middle = (start[node] + stop[node]) // 2
            _select(points, rows, widest, start[node], middle, stop[node] - 1)
            start[2 * node], stop[2 * node] = start[node], middle
            start[2 * node + 1], stop[2 * node + 1] = middle, stop[node]


@_inlined
def _select(points: Floats, rows: Indices, axis: int, first: int, middle: int, last: int) -> None:
    """Hoare's selection: no point before `middle` ends up further along the axis than any after it."""
    while first < last:
        pivot, left, right = points[middle, axis], first, last
        while left <= right:
            while points[left, axis] < pivot:
                left += 1
            while points[right, axis] > pivot:
                right -= 1
            if left <= right:
                rows[left], rows[right] = rows[right], rows[left]
                for each in range(points.shape[1]):
                    points[left, each], points[right, each] = points[right, each], points[left, each]
                left, right = left + 1, right - 1
        if right < middle:
            first = left
        if middle < left:
            last = right


@_inlined
def _distance(points: Floats, i: int, j: int) -> float:
    distance = 0.0
    for axis in range(points.shape[1]):
        distance = max(distance, abs(points[i, axis] - points[j, axis]))
    return distance


@_inlined
def _reach(points: Floats, i: int, low: Floats, high: Floats, node: int) -> tuple[float, float]:
    """The distances from a point to the nearest and the furthest part of a box."""
    nearest = furthest = 0.0
    for axis in range(points.shape[1]):
        below, above = low[node, axis] - points[i, axis], points[i, axis] - high[node, axis]
        nearest, furthest = max(nearest, below, above), max(furthest, -below, -above)
    return nearest, furthest


@_compiled
def _neighbour_distance(tree: Tree, k: int) -> Floats:
    points, rows, start, stop, low, high = tree
    first_leaf = len(start) // 2
    distances, best, pending = np.empty(len(points)), np.empty(k + 1), np.empty(128, np.int64)
    kin = np.empty(int(np.log2(len(start)) + 0.5), np.int64)
    for leaf in range(first_leaf, len(start)):
        # The leaf and the siblings of its ancestors cover the tree. They are searched nearest kin first.
        kin[0] = leaf
        for generation in range(len(kin) - 1):
            kin[generation + 1] = (leaf >> generation) ^ 1
        for i in range(start[leaf], stop[leaf]):
            best[:] = np.inf  # in rising order; the point itself takes the first place
            for relative in kin:
                pending[0], waiting = relative, 1
                while waiting:
                    waiting -= 1
                    node = pending[waiting]
                    if _reach(points, i, low, high, node)[0] >= best[k]:
                        continue
                    if node < first_leaf:
                        nearer = 2 * node + (start[node] < i)
                        pending[waiting], pending[waiting + 1] = nearer ^ 1, nearer
                        waiting += 2
                        continue
                    for j in range(start[node], stop[node]):
                        distance = _distance(points, i, j)
                        if distance < best[k]:
                            for place in range(k + 1):
                                best[place], distance = min(best[place], distance), max(best[place], distance)
            distances[rows[i]] = best[k]
    return distances


@_compiled
def _count_in_tree(tree: Tree, radius: Floats) -> Indices:
    points, rows, start, stop, low, high = tree
    counts, pending = np.empty(len(points), np.int64), np.empty(128, np.int64)
    for i in range(len(points)):
        within, count = radius[rows[i]], 0
        pending[0], waiting = 1, 1
        while waiting:
            waiting -= 1
            node = pending[waiting]
            nearest, furthest = _reach(points, i, low, high, node)
            if nearest >= within:
                continue
            if furthest < within:
                count += stop[node] - start[node]
            elif 2 * node < len(start):
                pending[waiting], pending[waiting + 1] = 2 * node, 2 * node + 1
                waiting += 2
            else:
                for j in range(start[node], stop[node]):
                    count += _distance(points, i, j) < within
        counts[rows[i]] = count
    return counts


@_compiled
def _count_on_line(ordered: Floats, radius: Floats) -> Indices:
    # Bisects on the differences themselves: x + radius would round, and let the k-th neighbour in or out.
    # All points take each step together, so that no step waits for the load of the one before.
    before, last = np.zeros(len(ordered), np.uint32), np.zeros(len(ordered), np.uint32)
    length = len(ordered)
    while length > 1:
        half = length // 2
        below, above = ordered[half - 1 :], ordered[half:]
        for i in range(len(ordered)):
            before[i] += half * (ordered[i] - below[before[i]] >= radius[i])
            last[i] += half * (above[last[i]] - ordered[i] < radius[i])
        length -= half
    return (last - before).astype(np.int64) + 1
