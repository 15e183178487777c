"""pymiopen explore and verify."""

import io
from pathlib import Path
from typing import Annotated

import typer

import pymiopen as mi
from pymiopen.cli import options
from pymiopen.cli.options import workload_of
from pymiopen.cli.output import AsJson, show, show_json, show_text


def explore(
    text: options.Commands = None,
    target: options.Targets = None,
    workspace_limit: options.WorkspaceLimit = None,
    database: options.Database = None,
    rocm: options.Rocm = None,
    find_mode: options.FindMode = None,
    library: options.Library = None,
    compile: Annotated[bool, typer.Option("--compile", help="Compile the applicable solvers.")] = False,
    benchmark: options.Benchmark = False,
    rejected: Annotated[bool, typer.Option("--rejected", help="List every rejected solver, with the reason.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Save a plot of time against workspace, such as plot.png.")] = None,
    timeout: options.Timeout = 300,
    as_json: AsJson = False,
) -> None:
    """Show which solvers apply to a convolution, which one MIOpen picks, and why."""
    from pymiopen._explorer.reports.display import Table, as_rich
    from pymiopen._explorer.reports.files import require_distinct, require_replaceable, write_output

    workload, targets = workload_of(text), list[str | None](target or ()) or [None]
    problems = workload.calls
    if plot and len(problems) > 1:
        raise mi.ArgumentError(f"--plot draws one problem, and there are {len(problems)}. Choose a direction with -F.")
    if plot and len(targets) > 1:
        raise mi.ArgumentError("--plot draws one target.")
    if plot:
        require_distinct([plot], [*(text or ()), database])
        require_replaceable(plot, "plot")
    found = mi.compare(
        workload,
        targets=targets,
        workspace_limit=workspace_limit,
        database=database,
        rocm=rocm,
        library=library,
        find_mode=find_mode,
    )
    assert isinstance(found, mi.Comparison)
    for index, solutions in enumerate(found):
        if compile:
            solutions.compile(timeout=timeout)
        if benchmark:
            solutions.benchmark(timeout=timeout)
        if not as_json:
            rows = [[solution.name, str(solution.id), solution.reason] for solution in solutions.rejected if rejected]
            if index:
                print()
            show(as_rich([*solutions.blocks(), Table(["rejected solver", ">id", "reason"], rows)]))
    if len(targets) > 1 and not as_json:
        print()
        show(found)
    if as_json:
        show_json("explore", problems=[solutions.to_dict() for solutions in found])
    if plot:
        picture = io.BytesIO()
        try:
            found[0].plot().savefig(picture, format=plot.suffix.lstrip(".") or None)
        except ValueError as error:
            raise mi.ArgumentError(f"Cannot write {plot}: {error}") from None
        write_output(plot, "plot", picture.getvalue())


def verify(
    text: options.Commands = None,
    target: options.Target = None,
    workspace_limit: options.WorkspaceLimit = None,
    library: options.Library = None,
    solver: options.Solvers = None,
    shrink: Annotated[
        bool, typer.Option("--shrink", help="Reduce each failure to a small problem, and print a report for upstream.")
    ] = False,
    timeout: Annotated[
        float, typer.Option(help="The seconds allowed to run each solver, and to shrink each failure.")
    ] = 300,
    as_json: AsJson = False,
) -> None:
    """Run every applicable solver against the reference. Fails if one is wrong or crashes, or if none could run."""
    found = mi.explore(workload_of(text), target=target, workspace_limit=workspace_limit, library=library)
    passed, shrunk = True, []
    for solutions in found:
        named = [solutions[name] for name in solver or ()]
        results = solutions.verify([each for each in named if each.applicable] if named else None, timeout=timeout)
        passed &= any(result.ok for result in results) and not any(result.failed for result in results)
        if not as_json:
            show(results)
        for failed in (solutions[result.solver] for result in results if shrink and result.failed):
            report = io.StringIO()
            smaller = failed.shrink(timeout, file=report)
            shrunk.append({"solver": failed.name, "problem": smaller.to_dict(), "report": report.getvalue()})
            if not as_json:
                show_text(f"\n{report.getvalue()}")
    if as_json:
        problems = [solutions.to_dict(brief=True) for solutions in found]
        show_json("verify", passed=passed, problems=problems, **{"shrunk": shrunk} if shrink else {})
    raise typer.Exit(int(not passed))
