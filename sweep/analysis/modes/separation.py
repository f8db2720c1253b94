"""How far apart classes lie in the D-Space, and whether chance would do as well."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist, pdist

from sweep.analysis.modes.discriminant import Floats, Indices, best_basis, position_scores, summands

MOST_FOLDS = 10


def centroids(points: Floats, labels: Indices) -> Floats:
    members = labels == np.arange(labels.max() + 1)[:, None]
    return members @ points / members.sum(axis=1, keepdims=True)


def tightness(points: Floats, labels: Indices) -> Floats:
    """Each class's root-mean-square distance to its centroid."""
    squared = ((points - centroids(points, labels)[labels]) ** 2).sum(axis=1)
    return np.sqrt(np.bincount(labels, squared) / np.bincount(labels))


def separation(points: Floats, labels: Indices) -> float:
    """The distance between the two nearest centroids, over the pooled tightness."""
    pooled = np.sqrt(np.average(tightness(points, labels) ** 2, weights=np.bincount(labels)))
    distance = pdist(centroids(points, labels)).min()
    return float(distance / pooled if pooled else np.inf if distance else 0)


def permutation_test(
    expansion: Floats,
    labels: Indices,
    units: Indices,
    *,
    score: str,
    vectors: int,
    permutations: int,
    random: np.random.Generator,
) -> tuple[float, float]:
    """The cross-validated balanced accuracy of the nearest centroid, and its p-value.

    The basis is fitted to the labels, so even noise separates in it. It is therefore refitted in every fold
    and under every relabelling. The signals of one unit, such as a species, are held out together.
    """
    classes, terms = labels.max() + 1, summands(expansion, score).reshape(len(labels), -1)
    turns = random.permutation(units.max() + 1)

    def accuracy(labels: Indices) -> float:
        folds = _folds(labels, units, turns)
        members = labels == np.arange(classes)[:, None]
        held = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        shares = np.array([members[:, rows] @ terms[rows] for rows in held])
        credit = np.empty(len(labels))
        for fold, rows in enumerate(held):
            fitted = members & (folds != fold)
            sizes = np.maximum(fitted.sum(axis=1), 1)
            totals = np.delete(shares, fold, axis=0).sum(axis=0).reshape(classes, *expansion.shape[1:])
            points = best_basis(position_scores(totals, sizes, score)).project(expansion, vectors)
            distances = cdist(points[rows], fitted @ points / sizes[:, None])
            nearest = distances <= distances.min(axis=1, keepdims=True) * (1 + 1e-9)
            credit[rows] = nearest[np.arange(len(rows)), labels[rows]] / nearest.sum(axis=1)
        return float(np.mean(members @ credit / members.sum(axis=1)))

    observed = accuracy(labels)
    as_accurate = sum(
        accuracy(each) >= observed - 1e-12 for each in _relabelled(labels, units, permutations, random)
    )
    return observed, (1 + as_accurate) / (1 + permutations)


def _folds(labels: Indices, units: Indices, turns: Indices) -> Indices:
    """Units are dealt out class by class, so that every fold has its share of each."""
    first_class = np.full(len(turns), labels.max())
    np.minimum.at(first_class, units, labels)
    return (np.argsort(np.lexsort((turns, first_class))) % MOST_FOLDS)[units]


def _relabelled(
    labels: Indices, units: Indices, count: int, random: np.random.Generator
) -> Iterator[Indices]:
    """Classes trade places within each unit if units span classes, and otherwise between whole units."""
    (unit, label), which = np.unique([units, labels], axis=1, return_inverse=True)
    paired = len(unit) > units.max() + 1
    for _ in range(count):
        yield label[np.lexsort((random.random(len(unit)), unit * paired))][which.ravel()]
