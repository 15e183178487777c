"""pymiopen sweep and diff."""

import contextlib
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import pymiopen as mi
from pymiopen.cli import options
from pymiopen.cli.options import as_inputs, log_sources
from pymiopen.cli.output import AsJson, show, show_json, show_text


def sweep(
    logs: Annotated[
        list[str] | None,
        typer.Argument(
            help="A trace from PyTorch's profiler, an ONNX file, or logs made with MIOPEN_ENABLE_LOGGING_CMD=1; - or "
            "nothing reads standard input.",
            show_default=False,
        ),
    ] = None,
    target: Annotated[
        list[str] | None,
        typer.Option(
            help="A GPU such as gfx942 or MI300X; by default a trace's GPU, or the local one. Repeat it to compare."
        ),
    ] = None,
    given: options.Inputs = None,
    workspace_limit: options.WorkspaceLimit = None,
    database: options.Database = None,
    rocm: options.Rocm = None,
    find_mode: options.FindMode = None,
    library: options.Library = None,
    compile: Annotated[
        bool, typer.Option("--compile", help="Compile each layer's chosen solver, which warms the kernel cache.")
    ] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check each layer's chosen solver against the reference.")
    ] = False,
    benchmark: options.Benchmark = False,
    tune: Annotated[bool, typer.Option("--tune", help="Search each layer's solvers, and record them in --db.")] = False,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Tune each solver's kernel parameters too.")] = False,
    db: Annotated[Path | None, typer.Option(help="The folder for tuned records, for MIOPEN_USER_DB_PATH.")] = None,
    output: Annotated[Path | None, typer.Option(help="Save the JSON report here.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Save a CSV file here, with a row for each layer.")] = None,
    html: Annotated[Path | None, typer.Option(help="Save an HTML report here.")] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
    ] = None,
    journal: Annotated[
        Path | None, typer.Option(help="Record progress here for resuming, and not in your cache.")
    ] = None,
    timeout: options.Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Report on every convolution of a model, from a trace, ONNX or a log. Run it again to resume a sweep."""
    from pymiopen._core.extras import optional
    from pymiopen._explorer.comparison import report_on_each
    from pymiopen._explorer.listing.query import QueryOptions
    from pymiopen._explorer.reports.files import attempt_all, open_descriptor, require_distinct, require_replaceable
    from pymiopen._explorer.reports.report import KINDS, write
    from pymiopen._explorer.workloads.inputs import read_workload

    outputs = {ending: path for ending, path in (("json", output), ("csv", csv), ("html", html)) if path}
    require_distinct([*outputs.values(), journal, db], [*(logs or ()), database])  # fail before hours of work
    for ending, path in outputs.items():
        require_replaceable(path, KINDS[ending])

    def deliver(report: "mi.Report | mi.ModelComparison") -> None:
        steps = [partial(write, report, ending, path) for ending, path in outputs.items()]
        if as_json:
            steps.append(partial(show_text, report.to_json()))
        elif 1 not in map(open_descriptor, outputs.values()):  # the table would corrupt a report written to stdout
            steps.append(partial(show, report))
        attempt_all(steps)

    inputs = as_inputs(given) if given else None
    if target and len(target) > 1:
        if compile or verify or benchmark or tune or exhaustive or db or dask or journal:
            raise mi.ArgumentError("Several targets are only explored. To run kernels, sweep each on its own.")
        variants = [QueryOptions.checked(each, workspace_limit, database, rocm, library, find_mode) for each in target]
        deliver(report_on_each(read_workload(log_sources(logs), inputs, False, None), variants))
        return
    with contextlib.ExitStack() as stack:
        executor = None
        if dask:
            try:
                client = stack.enter_context(optional("distributed", "dask").Client(dask, timeout=10))
                executor = client.get_executor(pure=False)
            except (OSError, ValueError) as error:
                raise mi.SetupError(f"Cannot reach a Dask scheduler at {dask}: {error}") from None
        report = mi.sweep(
            log_sources(logs),
            inputs=inputs,
            target=target[0] if target else None,
            workspace_limit=workspace_limit,
            database=database,
            rocm=rocm,
            library=library,
            find_mode=find_mode,
            compile=compile,
            verify=verify,
            benchmark=benchmark,
            tune=tune,
            exhaustive=exhaustive,
            db=db,
            timeout=timeout,
            executor=executor,
            journal=journal,
            _deliver=deliver,
        )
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
