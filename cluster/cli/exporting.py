"""`sweep export`"""

from pathlib import Path
from typing import Annotated

import typer

from cluster.cli.analyze.sources import save_plot
from cluster.cli.options import Cube, TrustCode


def export(
    cube: Cube,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A study (.toml), PEtab (.yaml), a schedule (.csv) or a figure (.png, .svg, .pdf).",
        ),
    ],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")] = False,
    trust_code: TrustCode = False,
) -> None:
    """Write the experiments that a search chose."""
    from cluster import chosen

    if output.suffix.lower() in (".png", ".svg", ".pdf"):
        from designs.plots import plot_protocols

        save_plot(output, lambda: plot_protocols(chosen.open_search(cube)))
        print(output)
    else:
        print(*chosen.export(cube, output, overwrite=overwrite, trust_code=trust_code), sep="\n")
