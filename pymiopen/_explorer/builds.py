"""mi.compare_builds."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from pymiopen._core.descriptors.problem import PerAxis
from pymiopen._core.descriptors.sizes import as_list, between, count, flag, seconds
from pymiopen._core.descriptors.tensor import DType
from pymiopen._explorer import ranges
from pymiopen._explorer.explore import explore_all
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.listing.query import Options
from pymiopen._explorer.reports.across_builds import BuildComparison, SolverChange
from pymiopen._explorer.reports.solutions import SolverChoice
from pymiopen._explorer.workloads.inputs import Source, read_workload
from pymiopen._explorer.workloads.problems import as_problems
from pymiopen._explorer.workloads.workload import Workload
from pymiopen._gpu.workers.place import Place
from pymiopen._gpu.workers.pool import cores, in_parallel
from pymiopen._gpu.workers.targets import find_place
from pymiopen._ops.solvers.results import Results
from pymiopen._ops.solvers.runner import SolverRunner
from pymiopen._ops.solvers.solution import TIMEOUT, Solution
from pymiopen._ops.solvers.table import find_solver
from pymiopen._virtual.choosing import Library, as_library
from pymiopen.errors import ArgumentError, NoSolverError


def compare_builds(
    what: "Source | Workload",
    before: Library,
    after: Library,
    *,
    inputs: object = None,
    training: bool = False,
    autocast: DType | bool | None = None,
    target: str | None = None,
    solvers: SolverChoice = None,
    batch: int | Iterable[int] | None = None,
    channels: int | Iterable[int] | None = None,
    filters: int | Iterable[int] | None = None,
    size: int | Iterable[PerAxis] | None = None,
    compile: bool = False,
    verify: bool = False,
    benchmark: bool = False,
    tolerance: float = 0.1,
    timeout: float = TIMEOUT,
) -> BuildComparison:
    """Compares two builds of MIOpen, solver by solver, over a workload or a range of sizes.

    Args:
        what: Problems, commands, a log, a trace or a model, as for `mi.sweep`.
        before: the first build, as for `library=` in `mi.explore`; None for the usual one.
        after: the second.
        inputs: a model's, as for `mi.sweep`.
        training: whether to trace a model's gradients too.
        autocast: the type to trace a model under.
        target: an architecture ("gfx942") or a product ("MI300X"); by default the local GPU.
        solvers: one or several names or ids to compare; by default all that apply in either build.
        batch: numbers of images to give each problem; by default, like the next three, its own.
        channels: numbers of input channels.
        filters: numbers of output channels.
        size: spatial sizes of x, each one number for all axes or a tuple with one for each.
        compile: whether to compile each solver that applies.
        verify: whether to check each against the reference.
        benchmark: whether to time each.
        tolerance: how much slower a solver may get on a real GPU, as a fraction.
        timeout: the seconds that each solver may take.

    Returns:
        A BuildComparison, with `rows`, `changes` and `regressions`.

    Raises:
        ArgumentError: if both name the same file.
        NoSolverError: if no solver that was asked for applies in either build, so that nothing would be compared.
    """
    compile, verify, benchmark = flag("compile", compile), flag("verify", verify), flag("benchmark", benchmark)
    timeout, libraries = seconds("timeout", timeout), [as_library(before), as_library(after)]
    tolerance = between("tolerance", tolerance, 0)
    named = None if solvers is None else {find_solver(solver).id for solver in as_list(solvers)}
    workload = what if isinstance(what, Workload) else read_workload(what, inputs, training, autocast)
    sizes = {"batch": batch, "channels": channels, "filters": filters, "size": size}
    problems = list(dict.fromkeys(ranges.over(as_problems(workload), sizes)))

    places = [find_place(target, library) for library in libraries]
    with ThreadPoolExecutor(2) as threads:
        olds, news = threads.map(partial(explore_all, problems), (Options(target, library=each) for each in libraries))
    setups = olds[0].setup, news[0].setup
    if setups[0].library == setups[1].library:
        raise ArgumentError(f"Both builds are {setups[0].library}, so there is nothing to compare.")
    if setups[0].device != setups[1].device:
        raise ArgumentError(f"One build answers on the {setups[0].device}, and the other on the {setups[1].device}.")
    pairs = [_side_by_side(old, new, named) for old, new in zip(olds, news, strict=True)]
    if not any(old for old, _ in pairs):
        raise NoSolverError("No solver that was asked for applies to any of the problems, in either build.")

    def run(task: tuple[Place, list[Solution]]) -> None:
        place, solutions = task
        with SolverRunner(place, solutions[0].problem, timeout) as runner:
            for solution in (solution for solution in solutions if solution.applicable):
                if compile:
                    solution.compile_on(runner)
                if verify:
                    solution.verify_on(runner)
                if benchmark:
                    solution.time_on(runner)

    if compile or verify or benchmark:
        tasks = [task for pair in pairs for task in zip(places, pair, strict=True) if task[1]]
        one_at_a_time = (verify or benchmark) and not places[0].virtual  # as each holds its tensors on the GPU
        in_parallel(run, tasks, 1 if one_at_a_time else cores(), "Running solvers", lambda *_: None)
    rows = [SolverChange._between(*sides, tolerance) for pair in pairs for sides in zip(*pair, strict=True)]
    not_done = [word for word, done in (("compiled", compile), ("verified", verify), ("timed", benchmark)) if not done]
    return BuildComparison(setups, problems, rows, _notes(workload, [*olds, *news], not_done))


def _side_by_side(old: Listing, new: Listing, named: set[int] | None) -> tuple[list[Solution], list[Solution]]:
    """The same solvers of each: those that apply in either. Stored verdicts, which one may lack, are left out."""
    ids = sorted({solution.id for listing in (old, new) for solution in listing.applicable})
    wanted = [find_solver(solver) for solver in ids if named is None or solver in named]
    before, after = ([replace(side.described(solver), results=Results()) for solver in wanted] for side in (old, new))
    return before, after


def _notes(workload: Workload, listings: Sequence[Listing], not_done: list[str]) -> list[str]:
    notes = [f"No solver was {' or '.join(not_done)}."] if not_done else []
    if workload.bad_count:
        notes.append(f"{count(workload.bad_count, 'line')} could not be read.")
    if failed := [listing for listing in listings if not listing.applicable and listing.failure]:
        notes.append(f"MIOpen failed when asked, {count(len(failed), 'time')}; first for {failed[0].problem}.")
    return notes
