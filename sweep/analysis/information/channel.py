"""The capacity of a known channel."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import entr, softmax

from sweep.analysis.information.variables import Floats
from sweep.errors import InputError
from sweep.study.tables import numbers_in

ROW_SUM_TOLERANCE = 0.02  # probabilities typed to two decimals


def channel_capacity(channel: Any, gap: float = 1e-10) -> xr.Dataset:
    """The capacity of W(output | input), given with a row for each input, and the input law that reaches it.

    The true capacity lies between `capacity` and `upper`, in nats.
    """
    table = pd.DataFrame(channel)
    if table.size and not pd.api.types.is_numeric_dtype(table.iloc[:, 0]):
        table = table.set_index(table.columns[0])
    if not table.size:
        raise InputError("The channel is empty; it needs a row for each input and a column for each output.")
    weights = numbers_in(table, list(table.columns), "The channel")
    for label, row in zip(table.index, weights, strict=True):
        if row.min() < 0 or abs(row.sum() - 1) > ROW_SUM_TOLERANCE:
            raise InputError(
                f"Row {label!r} of the channel is not a distribution over outputs: it sums to {row.sum():g} "
                f"and its least entry is {row.min():g}."
            )
    law, lower, upper = blahut_arimoto(weights / weights.sum(axis=1, keepdims=True), gap)
    return xr.Dataset(
        {"capacity": lower, "upper": upper, "probability": ("input", law)},
        coords={"input": table.index.to_numpy()},
        attrs={"units": "nats"},
    )


def blahut_arimoto(channel: Floats, gap: float, most_steps: int = 100_000) -> tuple[Floats, float, float]:
    """The input law, and bounds on the capacity. It stops on their gap: a law can creep while far off."""
    noise = entr(channel).sum(axis=1)

    def divergences(log_law: Floats) -> Floats:
        return -noise - channel @ np.log(np.maximum(softmax(log_law) @ channel, np.finfo(float).tiny))

    log_law, stride = np.zeros(len(channel)), 1.0
    divergence = divergences(log_law)
    for _ in range(most_steps):
        lower = softmax(log_law) @ divergence
        if divergence.max() - lower <= gap:
            break
        # A stride of 1 always gains. A noisy channel allows far longer ones, and crawls without them.
        trial = log_law + stride * (divergence - divergence.max())
        trial_divergence = divergences(trial)
        if stride == 1 or (softmax(trial) - softmax(log_law)) @ (trial_divergence - lower) > 0:
            log_law, divergence, stride = trial, trial_divergence, 2 * stride
        else:
            stride = max(1.0, stride / 4)
    law = softmax(log_law)
    return law, max(float(law @ divergence), 0.0), max(float(divergence.max()), 0.0)
