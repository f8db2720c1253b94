"""The `sweep` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import sys

import typer

from cluster.cli import analyze
from sweep.errors import InputError

app = typer.Typer(
    help="Parameter sweeps and experiment design for models of cell signalling.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(analyze.app, name="analyze")


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 2 for bad input and 1 otherwise."""
    try:
        app(arguments, prog_name="sweep")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
