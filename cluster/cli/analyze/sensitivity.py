"""`sweep analyze sensitivity`"""

import warnings
from typing import TYPE_CHECKING, Annotated

import typer

from cluster.cli.analyze import sources as shared
from cluster.cli.options import Cube
from cluster.cli.output import Json, Partial, note, print_json, print_table

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_LEADERS = 3  # printed for each time
_TITLES = {
    "sobol": "Sobol indices",
    "morris": "Morris's elementary effects",
    "regression": "First-order indices and partial rank correlations",
}


def sensitivity(
    cube: Cube,
    of: Annotated[
        shared.Many,
        shared.repeatable("A feature, a formula, or an observable along time. By default the features."),
    ] = None,
    select: shared.Select = None,
    samples: Annotated[int, typer.Option(help="The most samples to take from a Latin hypercube.")] = 100_000,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write a .csv, .tsv or .parquet.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the output.")] = False,
    plot: shared.Plot = None,
    partial: Partial = False,
    json: Json = False,
) -> None:
    """Which parameters a result depends on, over the whole of their priors."""
    import pandas as pd

    from sweep.analysis import sensitivity as analysis
    from sweep.analysis.failures import where_failures_lie
    from sweep.analysis.query.tables import write_tables
    from sweep.cube import FailedRunsWarning, open_cube

    dataset = open_cube(cube, partial)
    failures = where_failures_lie(dataset) if dataset.attrs["job"] == "sweep" else ""
    if failures:
        note(f"{failures}\nThe indices describe only the part of the priors in which runs succeed.")
    options = {"select": shared.assignments("--select", select), "samples": samples, "partial": partial}
    with warnings.catch_warnings(action="ignore", category=FailedRunsWarning):
        names = shared.names_in(of) or analysis.default_outputs(cube, partial)
        results = [analysis.sensitivity(cube, name, **options) for name in names]  # type: ignore[arg-type]

    def figure() -> "Figure":
        from sweep.plots.sensitivity import plot_sensitivity

        return plot_sensitivity(*results)

    shared.save_plot(plot, figure)
    tables = [_table(result) for result in results]
    whole = pd.concat(tables, keys=names, names=["of"]).reset_index("of")[
        ["of", *max(tables, key=lambda t: t.shape[1])]
    ]
    if output:
        write_tables([{name: whole[name].to_numpy() for name in whole}], output, overwrite)
    if json:
        print_json(
            {"method": results[0].attrs["method"], "failures": failures, "rows": whole.to_dict("records")}
        )
        return
    print(f"{_TITLES[results[0].attrs['method']]}; +- is one standard error.")
    for result, table in zip(results, tables, strict=True):
        _print(result, table, analysis.RANKED_BY[result.attrs["method"]])


def _table(result: "xr.Dataset") -> "pd.DataFrame":
    """Without the times that an experiment did not measure."""
    table = result.to_dataframe([*result["used"].dims, "parameter"]).reset_index()
    return table[table["used"] > 0]


def _print(result: "xr.Dataset", table: "pd.DataFrame", ranked_by: str) -> None:
    places = [str(name) for name in result["used"].dims]
    along = [name for name in places if name == "time" and result.sizes[name] > 1]
    indices = [str(name) for name in result.data_vars if name not in ("used", "left_out")]
    for labels, part in table.groupby([name for name in places if name not in along], sort=False):
        where = ", ".join(f"{name} = {label}" for name, label in zip(places, labels, strict=False))
        used, left_out = part["used"].min(), part["left_out"].max()
        missing = f"; {left_out:,} more lack a value" if left_out else ""
        print(f"\n{result.attrs['of']} ({where}), from {used:,} {result.attrs['unit']}{missing}")
        rows = part.dropna(subset=ranked_by).sort_values(
            [*along, ranked_by], ascending=[True] * len(along) + [False]
        )
        if rows.empty:
            print("It does not vary, or has too few values.")
        elif along:
            leaders: dict[float, list[str]] = {}
            shown = rows.groupby("time").head(_LEADERS)[
                ["time", "parameter", ranked_by, f"{ranked_by}_error"]
            ]
            for time, name, index, error in shown.itertuples(index=False):
                leaders.setdefault(time, []).append(f"{name} {index:.3g} +- {error:.1g}")
            headings = [f"greatest {ranked_by}", "next", "next"][: result.sizes["parameter"]]
            print_table(["time", *headings], ([time, *cells] for time, cells in leaders.items()))
        else:
            headings = ["+-" if name.endswith("_error") else name for name in indices]
            numbers = (
                rows[indices].map(lambda number: float(f"{number:.3g}"))
                if ranked_by == "mu_star"
                else rows[indices].round(4)
            )
            print_table(["parameter", *headings], numbers.set_index(rows["parameter"]).itertuples())
