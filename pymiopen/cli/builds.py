"""pymiopen compare and limit: for people who change MIOpen."""

import re
from dataclasses import asdict
from typing import Annotated, Any

import typer

import pymiopen as mi
from pymiopen.cli.options import (
    LIBRARY_HELP,
    Benchmark,
    Inputs,
    Library,
    Solvers,
    Target,
    Text,
    Timeout,
    as_inputs,
    is_one_command,
    log_sources,
    workload_of,
)
from pymiopen.cli.output import AsJson, show, show_json

Values = Annotated[str | None, typer.Option(metavar="VALUES", help="Such as 1,2,4; or first:last:step.")]


def _values(option: str, text: str | None) -> Any:
    """A list, or a range that has its last value. A size may have a length for each axis."""
    if text is None:
        return None
    text, number = re.sub(r"\s", "", text), r"[1-9]\d{0,17}"
    if re.fullmatch(rf"{number}:{number}(:{number})?", text):
        first, last, *step = map(int, text.split(":"))
        return range(first, last + 1, *step)
    value = rf"{number}(x{number})*" if option == "size" else number
    if not re.fullmatch(rf"{value}(,{value})*", text):
        raise mi.ArgumentError(f"--{option} takes values such as 1,2,4, or first:last:step; not {text!r:.60}.")
    return [tuple(map(int, word.split("x"))) if "x" in word else int(word) for word in text.split(",")]


def compare(
    what: Annotated[
        list[str] | None,
        typer.Argument(help="Commands, keys, logs, a trace or an ONNX file; - or nothing reads standard input."),
    ] = None,
    library: Annotated[
        list[str] | None, typer.Option(help=f"Give it twice, for the build before and after: {LIBRARY_HELP}")
    ] = None,
    target: Target = None,
    given: Inputs = None,
    solver: Solvers = None,
    batch: Values = None,
    channels: Values = None,
    filters: Values = None,
    size: Annotated[
        str | None, typer.Option(metavar="VALUES", help="Such as 64,128 or 512x512x88; or first:last:step.")
    ] = None,
    compile: Annotated[bool, typer.Option("--compile", help="Compile each solver in each build.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Check each solver against the reference.")] = False,
    benchmark: Benchmark = False,
    tolerance: Annotated[float, typer.Option(help="How much slower a solver may get, as a fraction.")] = 0.1,
    changes: Annotated[bool, typer.Option("--changes", help="Show only the rows in which the builds differ.")] = False,
    timeout: Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Compare two builds of MIOpen, solver by solver. Fails on a regression."""
    from pymiopen._explorer.reports.display import as_rich

    if not library or len(library) != 2:
        raise mi.ArgumentError("Give --library twice: the build before, and the build after.")
    sizes = {"batch": batch, "channels": channels, "filters": filters, "size": size}
    comparison = mi.compare_builds(
        workload_of(what) if is_one_command(what or []) else log_sources(what),
        *library,
        inputs=as_inputs(given) if given else None,
        target=target,
        solvers=solver or None,
        compile=compile,
        verify=verify,
        benchmark=benchmark,
        tolerance=tolerance,
        timeout=timeout,
        **{option: _values(option, text) for option, text in sizes.items()},
    )
    if as_json:
        setups, regressions = [asdict(setup) for setup in comparison.setups], len(comparison.regressions)
        show_json(
            "compare", setups=setups, rows=comparison.to_records(), notes=comparison.notes, regressions=regressions
        )
    else:
        show(as_rich(comparison.blocks(changes_only=changes)))
    raise typer.Exit(int(bool(comparison.regressions)))


def limit(
    solver: Annotated[str, typer.Option(help="Its name or id.")],
    text: Text = None,
    along: Annotated[
        str, typer.Option(help="batch, channels, filters, depth, height, width; or size for all spatial axes.")
    ] = "size",
    check: Annotated[str, typer.Option(help="applies, compiles or right.")] = "applies",
    up_to: Annotated[int | None, typer.Option(help="The largest value to try.")] = None,
    target: Target = None,
    library: Library = None,
    timeout: Annotated[float, typer.Option(help="Seconds for all compiling and running.")] = 600,
    as_json: AsJson = False,
) -> None:
    """Find where a solver stops applying, compiling or being right as one dimension grows."""
    options: dict[str, Any] = {"check": check, "up_to": up_to, "target": target, "library": library, "timeout": timeout}
    problems: Any = workload_of(text)
    found = mi.find_limit(problems, solver, along, **options)
    if as_json:
        show_json("limit", **found.to_dict())
    else:
        show(found)
