"""Where in parameter space a sweep's failed runs lie."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

_MOST_SAMPLES = 100_000
_CHANCE = 4.5  # standard errors, beyond what the best of many thresholds and parameters reaches by luck


def where_failures_lie(cube: xr.Dataset, failed: xr.DataArray) -> str:
    """How many points failed, and the threshold on a parameter that best sets them apart. Empty if none."""
    count = int(failed.sum())
    if not count:
        return ""
    headline = f"{count:,} of {failed.size:,} points have a failed run and are left out."
    head = {"sample": slice(_MOST_SAMPLES)}
    failed = failed.isel(head, missing_dims="ignore")
    columns = {str(name): failed[name] for name in failed.dims if name != "sample"}
    if "parameters" in cube:
        drawn = cube["parameters"].isel(head).load()
        columns |= {str(name): drawn.sel(parameter=name) for name in drawn["parameter"].values}
    flags = failed.values.ravel()
    splits = [
        _best_split(name, values.broadcast_like(failed).transpose(*failed.dims).values.ravel(), flags)
        for name, values in columns.items()
    ]
    strength, words = max(splits, default=(0.0, ""))
    return f"{headline} {words if strength > _CHANCE else 'No single parameter sets them apart.'}"


def _best_split(name: str, values: NDArray[np.float64], failed: NDArray[np.bool_]) -> tuple[float, str]:
    order = np.argsort(values)
    values, share, total = values[order], failed.mean(), len(values)
    below = np.flatnonzero(np.diff(values) > 0) + 1
    if not len(below) or share in (0, 1):
        return 0.0, ""
    failures_below = np.cumsum(failed[order])[below - 1]
    low, high = failures_below / below, (failed.sum() - failures_below) / (total - below)
    scores = np.abs(high - low) / np.sqrt(share * (1 - share) * (1 / below + 1 / (total - below)))
    best = int(np.argmax(scores))
    threshold = (values[below[best] - 1] + values[below[best]]) / 2
    side, inside, outside = (
        (">", high[best], low[best]) if high[best] > low[best] else ("<", low[best], high[best])
    )
    words = f"Of those with {name} {side} {threshold:.4g}, {inside:.0%} fail; of the rest, {outside:.0%}."
    return (np.inf if (inside, outside) == (1, 0) else float(scores[best])), words
