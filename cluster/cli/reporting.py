"""`sweep report`"""

from pathlib import Path
from typing import Annotated

import typer

from cluster.cli.options import Cube
from cluster.cli.output import Partial


def report(
    cube: Cube,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, CUBE.html beside the cube."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file that is not an earlier report.")
    ] = False,
    partial: Partial = False,
) -> None:
    """Write one self-contained HTML page: the answer, plots, failures and provenance."""
    from cluster.reports import report

    print(report(cube, output, overwrite=overwrite, partial=partial))
