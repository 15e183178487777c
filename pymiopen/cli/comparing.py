"""pymiopen compare and limit."""

import re
from dataclasses import asdict
from typing import Annotated, Any

import typer

import pymiopen as mi
from pymiopen.cli import options
from pymiopen.cli.options import as_inputs, is_one_command, log_sources, workload_of
from pymiopen.cli.output import AsJson, show, show_json, show_text

Values = Annotated[str | None, typer.Option(metavar="VALUES", help="The values to compare: 1,2,4 or first:last:step.")]


def _parse_values(option: str, text: str | None) -> Any:
    """Parses "1,2,4" into a list, or "first:last:step" into an inclusive range. A size may be "512x512x88"."""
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
    target: options.Targets = None,
    rocm: Annotated[
        list[str] | None, typer.Option(help="A ROCm release to predict, such as 7.2. It may be repeated.")
    ] = None,
    library: Annotated[
        list[str] | None,
        typer.Option(
            help=f"The MIOpen to ask: {options.LIBRARY_HELP} Give it twice to compare an old build with a new one."
        ),
    ] = None,
    layout: Annotated[list[str] | None, typer.Option(help="A layout such as NHWC. It may be repeated.")] = None,
    dtype: Annotated[list[str] | None, typer.Option(help="A type such as float16. It may be repeated.")] = None,
    find_mode: options.FindMode = None,
    given: options.Inputs = None,
    solver: options.Solvers = None,
    batch: Values = None,
    channels: Values = None,
    filters: Values = None,
    size: Annotated[
        str | None, typer.Option(metavar="VALUES", help="Spatial sizes: 64,128 or 512x512x88 or first:last:step.")
    ] = None,
    compile: Annotated[bool, typer.Option("--compile", help="Compile each solver in each build.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Check each solver against the reference.")] = False,
    benchmark: options.Benchmark = False,
    tolerance: Annotated[float, typer.Option(help="How much slower a solver may get, as a fraction.")] = 0.1,
    changes: Annotated[bool, typer.Option("--changes", help="Show only the rows in which the builds differ.")] = False,
    timeout: options.Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Compare GPUs, releases, layouts, types and sizes; or two builds of MIOpen, failing on a regression."""
    from pymiopen._explorer.reports.display import as_rich

    words, libraries = what or [], library or []
    texts = {"batch": batch, "channels": channels, "filters": filters, "size": size}
    sizes = {option: _parse_values(option, text) for option, text in texts.items()}
    has_builds = len(libraries) > 1
    varies_problems = not has_builds and (layout or dtype or benchmark or any(texts.values()))
    comparison = mi.compare(
        workload_of(words) if is_one_command(words) or varies_problems else log_sources(words),
        inputs=as_inputs(given) if given else None,
        targets=target or None,
        rocm=rocm or None,
        libraries=libraries if has_builds else None,
        library=libraries[0] if len(libraries) == 1 else None,
        layouts=layout or None,
        dtypes=dtype or None,
        find_mode=find_mode,
        solvers=solver or None,
        compile=compile,
        verify=verify,
        benchmark=benchmark,
        tolerance=tolerance,
        timeout=timeout,
        **sizes,
    )
    if not as_json:
        is_narrowed = changes and isinstance(comparison, mi.BuildComparison)
        show(as_rich(comparison.blocks(**{"changes_only": True} if is_narrowed else {})))
    elif isinstance(comparison, mi.BuildComparison):
        setups, regressions = [asdict(setup) for setup in comparison.setups], len(comparison.regressions)
        rows = comparison.to_records()
        show_json("compare", setups=setups, rows=rows, notes=comparison.notes, regressions=regressions)
    elif isinstance(comparison, mi.ModelComparison):
        show_text(comparison.to_json())
    else:
        show_json("compare", problems=[solutions.to_dict(brief=True) for solutions in comparison])
    raise typer.Exit(int(isinstance(comparison, mi.BuildComparison) and bool(comparison.regressions)))


def limit(
    solver: Annotated[str, typer.Option(help="The solver's name or id.")],
    text: options.Commands = None,
    along: Annotated[
        str,
        typer.Option(help="What grows: batch, channels, filters, depth, height, width, or size (all spatial axes)."),
    ] = "size",
    check: Annotated[str, typer.Option(help="What is tested at each value: applies, compiles or right.")] = "applies",
    up_to: Annotated[int | None, typer.Option(help="The largest value to try.")] = None,
    target: options.Target = None,
    library: options.Library = None,
    timeout: Annotated[float, typer.Option(help="The time limit for all compiling and running, in seconds.")] = 600,
    as_json: AsJson = False,
) -> None:
    """Find where a solver stops applying, compiling or being right as one dimension grows."""
    given: dict[str, Any] = {"check": check, "up_to": up_to, "target": target, "library": library, "timeout": timeout}
    problems: Any = workload_of(text)
    found = mi.find_limit(problems, solver, along, **given)
    if as_json:
        show_json("limit", **found.to_dict())
    else:
        show(found)
