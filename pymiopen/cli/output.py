"""Prints the commands' tables, JSON and text."""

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
    like_stdout = io.TextIOWrapper(io.BytesIO(), sys.stdout.encoding)  # so that rich draws only encodable characters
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
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's flush at exit would fail again
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` may close the pipe early
            raise ArgumentError(f"Cannot write to standard output: {error.strerror}.") from None
