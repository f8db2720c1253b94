"""`sweep analyze posterior`"""

from pathlib import Path
from typing import Annotated

import typer

from cluster.cli.analyze import sources as shared
from cluster.cli.output import Json, print_json, print_table


def posterior(
    cube: Annotated[str, typer.Argument(help="The cube of an [inference].")],
    model: Annotated[str | None, typer.Option(metavar="NAME", help="By default the most probable.")] = None,
    parameters: Annotated[shared.Many, shared.repeatable("Draw only these.")] = None,
    plot: shared.Plot = None,
    predictive: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the predictions beside the data.")
    ] = None,
    json: Json = False,
) -> None:
    """A fit's evidence and posterior, and its predictions."""
    from sweep.analysis.posterior import evidence_of, summary_of
    from sweep.cube import open_cube

    fit = open_cube(cube)
    summary, evidence = summary_of(fit, model).to_dataframe(), evidence_of(fit).to_dataframe()
    if plot or predictive:
        from sweep.plots.inference import plot_posterior, plot_predictive

        shared.save_plot(plot, lambda: plot_posterior(fit, shared.names_in(parameters), model))
        shared.save_plot(predictive, lambda: plot_predictive(fit, model))
    if json:
        print_json({"models": evidence.to_dict("index"), "parameters": summary.to_dict("index")})
        return
    print_table(["model", *evidence.columns], evidence.itertuples())
    print()
    print_table(["parameter", *summary.columns], summary.itertuples())
