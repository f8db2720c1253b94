"""A reconstructed network against a known one."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.errors import InputError, suggestion


def score_network(network: xr.Dataset, edges: Any) -> xr.Dataset:
    """The network with `known`, `precision` and `recall` added. Direction is ignored.

    `edges` is pairs of names, or a table with columns source and target, or with just two columns.
    """
    table = pd.DataFrame(edges)
    if {"source", "target"} <= set(table.columns):
        table = table[["source", "target"]]
    if table.shape[1] != 2 or table.empty or table.isna().any(axis=None):
        raise InputError(
            "The known edges need two filled columns, source and target, with a row for each edge."
        )
    position = {str(name): i for i, name in enumerate(network["source"].values)}
    known = np.zeros(network["edge"].shape, dtype=bool)
    for pair in table.astype(str).to_numpy():
        for name in pair:
            if name not in position:
                hint = suggestion(name, position)
                raise InputError(f"A known edge names {name!r}, which is not in the network.{hint}")
        first, second = (position[name] for name in pair)
        known[first, second] = known[second, first] = first != second
    found = network["edge"].values
    correct = (found & known).sum()
    return network.assign(
        known=(network["edge"].dims, known),
        precision=correct / found.sum() if found.any() else np.nan,
        recall=correct / known.sum() if known.any() else np.nan,
    )


def edge_list(network: xr.Dataset) -> pd.DataFrame:
    """The edges found and the known ones missed, each once, the strongest first."""
    matrices = network[[name for name in ("weight", "edge", "known") if name in network]]
    table = matrices.to_dataframe().rename(columns={"edge": "found"}).reset_index()
    table = table[np.triu(np.ones(network["edge"].shape, dtype=bool), 1).ravel()]
    table = table[table.filter(["found", "known"]).any(axis=1)]
    return table.sort_values(["found", "weight"], key=abs, ascending=False).reset_index(drop=True)
