"""What the commands share. They import the rest of the package only when run, so that each starts quickly."""

import json
import os
import sys
from typing import Annotated

import typer
from rich.console import Console

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead.")]


def show(renderable: object) -> None:
    piped = not sys.stdout.isatty() and "COLUMNS" not in os.environ
    Console(width=160 if piped else None).print(renderable)


def show_json(kind: str, **data: object) -> None:
    print(json.dumps({"format": f"pymiopen {kind}", "format_version": 1, **data}, indent=1))
