"""Comparing two builds of MIOpen, solver by solver."""

from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import as_list, count
from pymiopen._explorer.explore import explore_all, with_input_settings
from pymiopen._explorer.layer_runs import Steps, Task, run_tasks
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.listing.query import QueryOptions
from pymiopen._explorer.reports.across_builds import BuildComparison, SolverChange
from pymiopen._explorer.reports.regressions import regression
from pymiopen._explorer.reports.solutions import SolverChoice
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._ops.solvers.results import Results
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import find_solver
from pymiopen._virtual.choosing import Library, as_library
from pymiopen.errors import ArgumentError, NoSolverError


def compare_libraries(
    workload: Workload,
    problems: list[Problem],
    variants: list[QueryOptions],
    given: Iterable[Library],
    named: SolverChoice,
    steps: Steps,
    tolerance: float,
) -> BuildComparison:
    """Runs `steps` for the `named` solvers, or all that apply, in both builds. An interrupted run resumes."""
    listed: list[Library] = as_list(given)
    libraries = [as_library(each) for each in listed]
    if len(libraries) != 2 or len(variants) > 1:
        raise ArgumentError("Give two libraries, the build before and the build after, with one target and release.")
    solvers = None if named is None else {find_solver(solver).id for solver in as_list(named)}
    problems, options = list(dict.fromkeys(problems)), with_input_settings(variants[0], workload)
    with ThreadPoolExecutor(2) as threads:
        sides = list(
            threads.map(partial(explore_all, problems), (replace(options, library=each) for each in libraries))
        )
    setups = sides[0][0].setup, sides[1][0].setup
    if setups[0].library == setups[1].library:
        raise ArgumentError(f"Both builds are {setups[0].library}, so there is nothing to compare.")
    if setups[0].device != setups[1].device:
        raise ArgumentError(f"One build answers on the {setups[0].device}, and the other on the {setups[1].device}.")
    pairs = [_solution_pair(old, new, solvers) for old, new in zip(*sides, strict=True)]
    if not any(before for before, _ in pairs):
        raise NoSolverError("No solver that was asked for applies to any of the problems, in either build.")

    journals = []
    for side, library in enumerate(libraries) if steps.compile or steps.run_kernels else ():
        applying = [[solution for solution in pair[side] if solution.applicable] for pair in pairs]
        tasks = [Task(number, problem, applying[number], applying[number]) for number, problem in enumerate(problems)]
        journals.append(run_tasks(steps._replace(library=library), sides[side], tasks, None, None)[1])
    for journal in journals:
        journal.discard()
    rows = [
        SolverChange(before, after, regression(before, after, tolerance))
        for pair in pairs
        for before, after in zip(*pair, strict=True)
    ]
    notes = _notes([*sides[0], *sides[1]], steps)
    if workload.bad_count:
        notes.append(f"{count(workload.bad_count, 'line')} could not be read.")
    return BuildComparison(setups, problems, rows, notes)


def _solution_pair(old: Listing, new: Listing, named: Collection[int] | None) -> tuple[list[Solution], list[Solution]]:
    """Returns both builds' solutions for the solvers that apply in either, without stored verification results."""
    ids = sorted({solution.id for listing in (old, new) for solution in listing.applicable})
    wanted = [find_solver(solver) for solver in ids if named is None or solver in named]
    before, after = (
        [replace(side.without_ranking(solver), results=Results()) for solver in wanted] for side in (old, new)
    )
    return before, after


def _notes(listings: Sequence[Listing], steps: Steps) -> list[str]:
    done = {"compiled": steps.compile, "verified": steps.verify, "timed": steps.benchmark}
    not_done = [word for word in done if not done[word]]
    notes = [f"No solver was {' or '.join(not_done)}."] if not_done else []
    if failed := [listing for listing in listings if not listing.applicable and listing.failure]:
        notes.append(f"MIOpen failed when asked, {count(len(failed), 'time')}; first for {failed[0].problem}.")
    return notes
