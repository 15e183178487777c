"""pymiopen explore, verify, sweep and diff."""

import contextlib
import io
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import pymiopen as mi
from pymiopen.cli.output import AsJson, show, show_json

Text = Annotated[
    list[str] | None,
    typer.Argument(
        help="MIOpenDriver commands or find-db keys, or a file of them; - or nothing reads standard input.",
        show_default=False,
    ),
]
Target = Annotated[str | None, typer.Option(help="Such as gfx942 or MI300X; by default the local GPU.")]
Limit = Annotated[str | None, typer.Option(help="Such as '1 GiB'.")]
Database = Annotated[Path | None, typer.Option(help="A find-db whose records take the place of the installed ones.")]
Timeout = Annotated[float, typer.Option(help="Seconds for each solver.")]
Benchmark = Annotated[bool, typer.Option("--benchmark", help="Time the solvers.")]


def _standard_input() -> io.TextIOWrapper:
    if sys.stdin.isatty():
        print("Reading standard input; end with Ctrl-D.", file=sys.stderr)
    return io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace", newline="")


def _problems(words: list[str] | None) -> list["mi.Problem | str"]:
    """With any records among them as text, which is how `mi.explore` takes those."""
    from pymiopen.explorer.sweeps.call_counts import tally
    from pymiopen.formats.find_db import records_in, write_record

    words = words or ["-"]
    if all(word == "-" or os.path.isfile(word) for word in words):  # noqa: PTH113 (Path's raises on a long name)
        found = tally([_standard_input() if word == "-" else Path(word) for word in words])
        for bad in found.bad_lines[:1]:
            raise mi.ParseError(
                f"{bad.source}, line {bad.line}: {bad.error} (`pymiopen sweep` goes on past bad lines.)"
            )
        problems, records = list(found.calls), found.records
    else:  # one command in many words, or a command or key in each
        text = (" " if any(word.startswith("-") for word in words) else "\n").join(words)
        if len(words) == 1 and not {" ", "\n", "="} & set(text) and Path(text).suffix:
            raise mi.ArgumentError(f"There is no file {text}.")
        problems, records = list(dict.fromkeys(mi.Problem.parse(text))), records_in(text)
    return [write_record(key, records[key], "") if (key := each.db_key) in records else each for each in problems]


def explore(
    text: Text = None,
    target: Annotated[
        list[str] | None, typer.Option(help="Such as gfx942 or MI300X; by default the local GPU. Repeat it to compare.")
    ] = None,
    workspace_limit: Limit = None,
    database: Database = None,
    compile: Annotated[bool, typer.Option("--compile", help="Compile the applicable solvers.")] = False,
    benchmark: Benchmark = False,
    rejected: Annotated[bool, typer.Option("--rejected", help="List every rejected solver, with the reason.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Save a plot of time against workspace, such as plot.png.")] = None,
    timeout: Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Show every solver of a convolution, and why."""
    from pymiopen.explorer.rendering.display import Table, as_rich

    problems, targets = _problems(text), list[str | None](target or ()) or [None]
    if plot and len(problems) > 1:
        raise mi.ArgumentError(f"--plot draws one problem, and there are {len(problems)}. Choose a direction with -F.")
    if plot and len(targets) > 1:
        raise mi.ArgumentError("--plot draws one target.")
    found = mi.compare(problems, targets=targets, workspace_limit=workspace_limit, database=database)
    for index, solutions in enumerate(found):
        if compile:
            solutions.compile(timeout=timeout)
        if benchmark:
            solutions.benchmark(timeout=timeout)
        if not as_json:
            rows = [[each.name, str(each.id), each.reason] for each in solutions.rejected if rejected]
            if index:
                print()
            show(as_rich([*solutions.blocks(), Table(["rejected solver", ">id", "reason"], rows)]))
    if len(targets) > 1 and not as_json:
        print()
        show(found)
    if plot:
        figure = found[0].plot()
        try:
            figure.savefig(plot)
        except (OSError, ValueError) as error:
            raise mi.ArgumentError(f"Cannot write {plot}: {error}") from None
    if as_json:
        show_json("explore", problems=[solutions.to_dict() for solutions in found])


def verify(
    text: Text = None,
    target: Target = None,
    workspace_limit: Limit = None,
    timeout: Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Run every applicable solver against the reference. Fails if one is wrong or crashes, or if none could run."""
    found, passed = mi.explore(_problems(text), target=target, workspace_limit=workspace_limit), True
    for solutions in found:
        results = solutions.verify(timeout=timeout)
        passed &= any(each.ok for each in results) and not any(each.failed for each in results)
        if not as_json:
            show(results)
    if as_json:
        show_json("verify", passed=passed, problems=[solutions.to_dict(brief=True) for solutions in found])
    raise typer.Exit(int(not passed))


def sweep(
    logs: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Logs made with MIOPEN_ENABLE_LOGGING_CMD=1; - or nothing reads standard input.", show_default=False
        ),
    ] = None,
    target: Target = None,
    workspace_limit: Limit = None,
    database: Database = None,
    compile: Annotated[
        bool, typer.Option("--compile", help="Compile each layer's pick, which warms the kernel cache.")
    ] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Check each layer's pick against the reference.")] = False,
    benchmark: Benchmark = False,
    output: Annotated[Path | None, typer.Option(help="Save the JSON report here.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Save a row for each layer here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Save a page here.")] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    ] = None,
    journal: Annotated[Path | None, typer.Option(help="Keep finished layers here, and not in your cache.")] = None,
    timeout: Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Report on every convolution of a model, from its log. The same command resumes an interrupted sweep."""
    from pymiopen.explorer.rendering.display import optional
    from pymiopen.explorer.sweeps.report import write

    logs = logs or [Path("-")]
    taken = {path.resolve() for path in logs}
    for path in filter(None, (output, csv, html, journal)):  # now, and not after hours of work
        if path.resolve() in taken:
            raise mi.ArgumentError(f"{path} is named twice, and would be overwritten.")
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise mi.ArgumentError(f"Cannot write {path}.")
        taken.add(path.resolve())
    with contextlib.ExitStack() as stack:
        executor = None
        if dask:
            try:
                executor = stack.enter_context(optional("distributed", "dask").Client(dask, timeout=10)).get_executor(
                    pure=False
                )
            except (OSError, ValueError) as error:
                raise mi.SetupError(f"Cannot reach a Dask scheduler at {dask}: {error}") from None
        report = mi.sweep(
            [_standard_input() if str(log) == "-" else log for log in logs],
            target=target,
            workspace_limit=workspace_limit,
            database=database,
            compile=compile,
            verify=verify,
            benchmark=benchmark,
            timeout=timeout,
            executor=executor,
            journal=journal,
        )
    for destination, render in ((output, report.to_json), (csv, report.to_csv), (html, report.to_html)):
        if destination:
            write(destination, render())
    if as_json:
        print(report.to_json(), end="")
    else:
        show(report)
    raise typer.Exit(int(any(layer.failure for layer in report.layers)))


def diff(
    before: Path,
    after: Path,
    tolerance: Annotated[float, typer.Option(help="How much slower a layer may get, as a fraction.")] = 0.1,
    as_json: AsJson = False,
) -> None:
    """Show what changed between two sweeps' JSON reports. Fails on a regression."""
    difference = mi.diff(before, after, tolerance=tolerance)
    if as_json:
        show_json("diff", **asdict(difference), regressions=len(difference.regressions))
    else:
        show(difference)
    raise typer.Exit(int(bool(difference.regressions)))
