"""`sweep analyze KIND`: one module for each kind."""

import typer

app = typer.Typer(help="Answer a question from a cube or a table.", no_args_is_help=True)
