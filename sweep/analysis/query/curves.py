"""Statistics of stored curves. They see only the recorded times; a study's features see the whole run."""

import numpy as np
from numpy.typing import NDArray


def statistic(stat: str, curves: NDArray[np.float64], times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Along the last axis, passing over the times that a run did not measure."""
    if stat == "min":
        return np.fmin.reduce(curves, axis=-1)
    if stat in ("max", "time_of_max"):
        top = np.fmax.reduce(curves, axis=-1)
        first = (curves == top[..., None]).argmax(axis=-1) if stat == "time_of_max" else None
        return top if first is None else np.where(np.isnan(top), np.nan, times[first])

    start, end, final = np.full((3, *curves.shape[:-1]), np.nan)
    area = np.zeros(curves.shape[:-1])
    with np.errstate(invalid="ignore"):
        for time, value in zip(times, np.moveaxis(curves, -1, 0), strict=True):
            measured = ~np.isnan(value)
            area += np.where(measured & ~np.isnan(final), (time - end) * (value + final) / 2, 0)
            start = np.where(measured & np.isnan(start), time, start)
            end, final = np.where(measured, time, end), np.where(measured, value, final)
        area = np.where(np.isfinite(end), area, np.nan)  # there is no area up to a steady state
        return {"final": final, "area": area, "mean": area / (end - start)}[stat]
