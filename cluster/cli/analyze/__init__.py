"""`sweep analyze KIND`: one module for each kind."""

import typer

from cluster.cli.analyze import capacity, identifiability, information, modes, network, redundancy

app = typer.Typer(help="Answer a question from a cube or a table.", no_args_is_help=True)
app.command()(identifiability.identifiability)
app.command()(redundancy.redundancy)
app.command()(information.information)
app.command()(capacity.capacity)
app.command()(network.network)
app.command()(modes.modes)
