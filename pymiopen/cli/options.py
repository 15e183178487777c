"""The options and arguments that several commands share, and their parsing."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

import pymiopen as mi

if TYPE_CHECKING:
    from pymiopen._explorer.workloads.workload import Workload

Target = Annotated[str | None, typer.Option(help="A GPU such as gfx942 or MI300X; by default the local GPU.")]
Targets = Annotated[
    list[str] | None, typer.Option(help="A GPU such as gfx942 or MI300X; by default the local one. Repeat to compare.")
]
WorkspaceLimit = Annotated[str | None, typer.Option(help="The most workspace that a solver may use, such as '1 GiB'.")]
Database = Annotated[
    Path | None, typer.Option(help="A find-db, or a ROCm or PyTorch folder, to use in place of the installed find-dbs.")
]
Rocm = Annotated[
    str | None,
    typer.Option(help="With --target, the ROCm release to predict, such as 7.2; by default the current one."),
]
FindMode = Annotated[
    str | None,
    typer.Option(
        help="How MIOpen picks a solver: DYNAMIC_HYBRID, HYBRID, NORMAL, FAST, immediate or benchmark. By default it "
        "is a log's mode, or MIOpen's default."
    ),
]
LIBRARY_HELP = (
    "a libMIOpen file, its folder or a ROCm folder; 'torch' for PyTorch's copy; or, with --target, 'debian' or a "
    "Debian suite such as 'unstable'."
)
Library = Annotated[str | None, typer.Option(help=f"The MIOpen to ask: {LIBRARY_HELP}")]
Timeout = Annotated[float, typer.Option(help="The time limit for each solver, in seconds.")]
Commands = Annotated[
    list[str] | None,
    typer.Argument(
        help="MIOpenDriver commands or find-db keys, or a file of them; - or nothing reads standard input.",
        show_default=False,
    ),
]
Solvers = Annotated[list[str] | None, typer.Option(help="Use only this solver, by name or id. It may be repeated.")]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="NAME=VALUE",
        help="An ONNX file's dynamic axis or input: batch=8, x=8x3x64x64, or an example as x=file.npy.",
    ),
]
Benchmark = Annotated[bool, typer.Option("--benchmark", help="Time the solvers.")]


def standard_input() -> BinaryIO:
    if sys.stdin.isatty():
        print("Reading standard input; end with Ctrl-D.", file=sys.stderr)
    return sys.stdin.buffer


def log_sources(words: list[str] | None) -> list[str | BinaryIO]:
    """Returns the arguments as files or text to read, with standard input in place of "-" or of no argument."""
    return [standard_input() if word == "-" else word for word in words or ["-"]]


def is_one_command(words: list[str]) -> bool:
    """Returns whether the arguments are one MIOpenDriver command that was pasted without quotes."""
    return any(word.startswith("-") and word != "-" for word in words)


def workload_of(words: list[str] | None) -> "Workload":
    from pymiopen._explorer.workloads.log_sources import is_text
    from pymiopen._explorer.workloads.logs import read_convolutions

    words = words or ["-"]
    flags = is_one_command(words)
    for word in () if flags else words:
        if word != "-" and not is_text(word) and not Path(word).exists():
            raise mi.ArgumentError(f"There is no file {word}.")
    found = read_convolutions(" ".join(words) + "\n" if flags else log_sources(words))
    for bad in found.bad_lines[:1]:
        place = "" if bad.source == "text" and bad.line == 1 else f"{bad.source}, line {bad.line}: "
        raise mi.ParseError(f"{place}{bad.error} (`pymiopen sweep` goes on past bad lines.)")
    others = [f"Left out: {left.what} ({left.calls:,}), as {left.reason}." for left in found.left_out]
    for note in (*found.notes, *others):
        print(note, file=sys.stderr)
    return found


def as_inputs(given: list[str]) -> dict[str, object]:
    import numpy as np

    inputs: dict[str, object] = {}
    for text in given:
        name, _, path = text.partition("=")
        if name and path.lower().endswith(".npy"):
            try:  # a memory map reads no pickle, and its header cannot ask for more memory than the file has
                inputs[name] = np.lib.format.open_memmap(Path(path).expanduser(), mode="r")
            except Exception as error:  # a damaged header raises the errors of Python's tokenizer and parser too
                raise mi.ArgumentError(f"Cannot read an array of numbers from {path:.200}: {error}") from None
            continue
        name, _, value = text.rpartition("=")
        if not (name and re.fullmatch(r"\d{1,18}([x,]\d{1,18})*", value)):
            raise mi.ArgumentError(
                f"--input takes a name with a length, a shape or a .npy file, as in x=8x3x64x64; not {text!r:.60}."
            )
        lengths = tuple(map(int, re.split("[x,]", value)))
        inputs[name] = lengths if len(lengths) > 1 else lengths[0]
    return inputs
