"""pymiopen diagnose."""

from typing import Annotated

import typer

import pymiopen as mi
from pymiopen.cli.options import Database, Rocm, log_sources
from pymiopen.cli.output import AsJson, show, show_json


def diagnose(
    logs: Annotated[
        list[str] | None,
        typer.Argument(help="Log files, or log text; - or nothing reads standard input.", show_default=False),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(help="A GPU such as gfx942 or MI300X, whose expected solvers are shown beside those that ran."),
    ] = None,
    database: Database = None,
    rocm: Rocm = None,
    as_json: AsJson = False,
) -> None:
    """Explain MIOpen's warnings and errors, and say which solvers ran. Fails if a message matters. Needs no GPU."""
    diagnosis = mi.diagnose(log_sources(logs), target=target, database=database, rocm=rocm)
    if as_json:
        show_json("diagnose", **diagnosis.to_dict())
    else:
        show(diagnosis)
    raise typer.Exit(int(any(message.matters for message in diagnosis.messages)))
