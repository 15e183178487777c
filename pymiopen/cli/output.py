"""What the commands share. They import the rest of the package only when run, so that each starts quickly."""

import io
import json
import os
import sys
from typing import Annotated

import typer
from rich.console import Console

from pymiopen.errors import ArgumentError

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead.")]


def show(renderable: object) -> None:
    terminal = sys.stdout.isatty()
    width = None if terminal or "COLUMNS" in os.environ else 160
    like_stdout = io.TextIOWrapper(io.BytesIO(), sys.stdout.encoding)  # rich draws with what the encoding has
    console = Console(file=like_stdout, force_terminal=terminal or None, width=width)
    with console.capture() as captured:
        console.print(renderable)
    show_text(captured.get())


def show_json(kind: str, **data: object) -> None:
    show_text(json.dumps({"format": f"pymiopen {kind}", "format_version": 1, **data}, indent=1) + "\n")


def show_text(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would fail again on leaving
        if not isinstance(error, BrokenPipeError):  # which only means that the reader has seen enough
            raise ArgumentError(f"Cannot write to standard output: {error.strerror}.") from None
