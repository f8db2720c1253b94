"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Cube = Annotated[str, typer.Argument(help="A folder, or s3://BUCKET/NAME.", show_default=False)]
Threads = Annotated[
    int | None, typer.Option(help="Cores to use here; by default all. With --workers, in each.")
]
Workers = Annotated[int | None, typer.Option(help="Run on this many local processes.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, such as tls://head:8786.")
]
Tls = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER",
        envvar="SWEEP_TLS",
        help="The cluster's certificates. [env: SWEEP_TLS]",
        show_envvar=False,
    ),
]
Detach = Annotated[bool, typer.Option("--detach", help="Leave the job to the scheduler and return at once.")]
TrustCode = Annotated[
    bool, typer.Option("--trust-code", help="Run the Python model that is stored in the cube.")
]
