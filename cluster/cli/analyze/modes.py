"""`sweep analyze modes`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cluster.cli.analyze import sources as shared
from cluster.cli.output import Json, Partial, print_json, print_table
from sweep.errors import InputError

if TYPE_CHECKING:
    import xarray as xr


def modes(
    source: shared.SourceArgument,
    classes: Annotated[
        str | None, typer.Option(metavar="NAME", help="A dimension or column. Default: experiment.")
    ] = None,
    group: Annotated[
        shared.Many, shared.repeatable("A class of observables.", metavar="NAME=PATTERN,...")
    ] = None,
    window: Annotated[shared.Many, shared.repeatable("A class of times.", metavar="NAME=START:STOP")] = None,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Use no labels. The default with one experiment.")
    ] = False,
    count: Annotated[int | None, typer.Option(help="Cluster into this many modes, valleys or not.")] = None,
    shape: Annotated[
        bool, typer.Option("--shape", help="Cluster trajectories scaled to their own peaks.")
    ] = False,
    signals: Annotated[
        shared.Many, shared.repeatable("Observables, or columns of values. Default: all.")
    ] = None,
    inputs: Annotated[shared.Many, shared.repeatable("Never signals. A cube knows its own.")] = None,
    basis: Annotated[str, typer.Option(help="cosine, or a wavelet: haar, db4, coif2, ...")] = "haar",
    depth: Annotated[int | None, typer.Option(help="Of the tree of bases. Default: up to 5.")] = None,
    vectors: Annotated[int, typer.Option(help="The dimensions of the D-Space.")] = 2,
    score: Annotated[
        str, typer.Option(help="energy, or means, which also sees sign and amplitude.")
    ] = "energy",
    permutations: Annotated[int, typer.Option(help="Relabellings, for the p-value.")] = 199,
    similar: Annotated[float, typer.Option(help="Drop species that differ between classes by less.")] = 0.05,
    noise: Annotated[float, typer.Option(help="Add white noise of this share of each course's sd.")] = 0.0,
    from_start: Annotated[
        bool | None, typer.Option(help="Compare changes from the start. Default: if classes share it.")
    ] = None,
    stretch: Annotated[
        bool, typer.Option("--stretch", help="Compare whole spans, not the shared one.")
    ] = False,
    time: Annotated[str | None, typer.Option(metavar="NAME", help="A table's column of times.")] = None,
    species: Annotated[
        str | None, typer.Option(metavar="NAME", help="A table's column of genes or the like.")
    ] = None,
    replicate: shared.Replicate = None,
    select: shared.Select = None,
    samples: shared.Samples = 500,
    seed: shared.Seed = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A CSV of each signal's point or sample's mode.")
    ] = None,
    plot: shared.Plot = None,
    partial: Partial = False,
    json: Json = False,
) -> None:
    """Whether classes of time courses differ, in the D-Space; or, without labels, what modes there are."""
    from sweep.analysis import modes as analysis

    signals, inputs, chosen = (
        shared.names_in(signals),
        shared.names_in(inputs),
        shared.assignments("--select", select),
    )
    curves = analysis.Curves(signals, inputs, chosen, samples, seed, time, species, replicate)
    labels = analysis.Classes(
        classes or "experiment", shared.assignments("--group", group), _windows(window), stretch
    )
    discriminant = analysis.Discriminant(basis, depth, vectors, score, permutations)
    named = [labels.by, *signals, *inputs, *chosen, *filter(None, (time, species, replicate))]
    data = shared.load_source(source, partial, named)

    labelled, unlabelled = classes or group or window, cluster or shape or count is not None
    if labelled and unlabelled:
        raise InputError(
            "--cluster, --count and --shape use no labels, so take no --classes, --group or --window."
        )
    if unlabelled or not (labelled or analysis.has_experiments(data, curves)):
        result = analysis.find_modes(data, curves, count=count, shape=shape)
    else:
        result = analysis.compare_classes(
            data, labels, curves, discriminant, similar=similar, noise=noise, from_start=from_start
        )

    clustered = "mode_of" in result
    if plot:
        from sweep.plots.modes import plot_d_space, plot_modes

        shared.save_plot(plot, lambda: plot_modes(result) if clustered else plot_d_space(result))
    if output:
        _write(result, output)
    (_print_clusters if clustered else _print_comparison)(result, json)


def _windows(texts: shared.Many) -> dict[str, tuple[float, float]]:
    windows = {}
    for name, spans in shared.assignments("--window", texts).items():
        try:
            start, stop = map(float, ",".join(spans).split(":"))
        except ValueError:
            raise InputError(f"--window takes one NAME=START:STOP, not {name}={','.join(spans)}.") from None
        windows[name] = (start, stop)
    return windows


def _write(result: "xr.Dataset", path: Path) -> None:
    import pandas as pd

    table = pd.DataFrame()
    if "mode_of" in result:
        table = result["mode_of"].to_dataframe("mode").reset_index()
    elif "points" in result:
        table = pd.DataFrame(
            {name: each.values for name, each in result.coords.items() if each.dims == ("signal",)}
        )
        table[[f"vector_{i + 1}" for i in range(result.sizes["vector"])]] = result["points"].values
    shared.save_table(table, path)


def _print_comparison(result: "xr.Dataset", json: bool) -> None:
    summary = {
        name: each.values for name, each in result.data_vars.items() if name not in ("points", "score")
    }
    if json:
        print_json({**summary, "classes": result["class"].values if "class" in result.coords else []})
        return
    print(f"Verdict: {summary['verdict']}.")
    if "points" in result:
        if summary["verdict"] != "too few to test":
            chance = f"(chance {1 / result.sizes['class']:.2f})"
            print(
                f"Cross-validated accuracy {summary['accuracy']:.2f} {chance}, p = {summary['p_value']:.3g}."
            )
        print(f"Separation {summary['separation']:.3g}, in a plane fitted to the labels.\n")
        columns = (result["class"].values, summary["signals"], summary["tightness"])
        print_table(["class", "signals", "tightness"], zip(*columns, strict=True))
        if not summary["separated"] and result.attrs["score"] == "energy":
            print("\nThe energy score is blind to sign and overall amplitude; --score means is not.")
        if summary["from_start"]:
            print("\nEach signal is the change from its species' starting level.")
    if len(summary["dropped"]):
        print(f"\nDropped as too similar in all classes: {', '.join(summary['dropped'])}.")
    if summary["too_sparse"]:
        print(f"\nTime courses left out for having too few values: {summary['too_sparse']}.")


def _print_clusters(result: "xr.Dataset", json: bool) -> None:
    parameters = []
    if "explained" in result:
        ranked = result.sortby("explained", ascending=False)
        columns = [ranked[name].values.tolist() for name in ("parameter", "explained", "decisive")]
        parameters = list(zip(*columns, ranked["parameters"].sel(quantile=0.5).values.T, strict=True))
    sizes = result["size"].values
    if json:
        keys = ("name", "explained", "decisive", "medians")
        listed = [dict(zip(keys, each, strict=True)) for each in parameters]
        print_json(
            {
                "modes": len(sizes),
                "sizes": sizes,
                "by_shape": result["by_shape"].item(),
                "unassigned": result["unassigned"].item(),
                "parameters": listed,
            }
        )
        return
    print_table(
        ["mode", "samples", "share"],
        ((i, size, round(size / sizes.sum(), 4)) for i, size in enumerate(sizes)),
    )
    if result["by_shape"] and len(sizes) > 1:
        print("\nThe modes are of shape: each trajectory was scaled to its own peak.")
    if result["unassigned"]:
        print(f"\nSamples with a failed run, and so no mode: {result['unassigned'].item():,}.")
    deciding = [
        (name, round(share, 3), *medians) for name, share, decisive, medians in parameters if decisive
    ]
    if len(sizes) == 1:
        print("\nThe trajectories form one continuum, in size and in shape. --count cuts it anyway.")
    elif deciding:
        print("\nThe parameters that decide the mode:")
        print_table(
            ["parameter", "explained", *(f"median in {mode}" for mode in range(len(sizes)))], deciding
        )
    elif parameters:
        print("\nNo parameter decides the mode by itself.")
