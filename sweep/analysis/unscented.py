"""The unscented transform: moments of a function of d independent normal numbers, from 2 d + 1 of its values.

These weights are exact for sums of quadratics and never give a negative variance, as the usual ones do for
d > 3. What two inputs do only together is missed.
"""

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.arrays import Floats


def sigma_points(dimensions: int) -> Floats:
    """(point, dimension), in standard deviations."""
    axes = np.sqrt(3) * np.eye(dimensions)
    return np.vstack([np.zeros(dimensions), axes, -axes])


def moments(values: Floats, pairs: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Means (..., output) and covariances (..., pair), from values (point, ..., output) at the points."""
    centre, (above, below), (i, j) = values[0], np.split(values[1:], 2), pairs
    slopes, bends = above - below, (above - centre) + (below - centre)
    covariances = slopes[..., i] * slopes[..., j] / 12 + bends[..., i] * bends[..., j] / 18
    return centre + bends.sum(axis=0) / 6, covariances.sum(axis=0)


def moments_through_logarithms(values: Floats, pairs: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The same, taking what is positive at every point as log-normal. Products of powers are then exact."""
    is_logged, (i, j) = np.asarray((values > 0).all(axis=0)), pairs
    with np.errstate(all="ignore"):
        means, covariances = moments(np.where(is_logged, np.log(values), values), pairs)
        means = np.where(is_logged, np.exp(means + covariances[..., : means.shape[-1]] / 2), means)
        covariances = np.where(is_logged[..., i] & is_logged[..., j], np.expm1(covariances), covariances)
    scales = np.where(is_logged, means, 1)
    return means, scales[..., i] * scales[..., j] * covariances
