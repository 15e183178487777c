"""A problem's solutions with their times, from each source: the user's record, AMD's record and the forecast."""

from collections.abc import Sequence
from dataclasses import replace

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.find_db import Record
from pymiopen._explorer.forecast.algorithms import Algorithm, algorithm_of
from pymiopen._explorer.forecast.shapes import LAUNCH_MS
from pymiopen._explorer.listing import availability
from pymiopen._explorer.listing.describing import describe
from pymiopen._explorer.listing.estimates import estimated_workspace
from pymiopen._explorer.listing.query import Query
from pymiopen._ops.solvers.known_faults import known_wrong
from pymiopen._ops.solvers.results import Results
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import Solver, find_solver, solver_named
from pymiopen._ops.solvers.time import Time, TimeSource
from pymiopen._virtual.targets import data_sheet

_NEGLIGIBLE_MS = 1.0  # a record this fast never counts as stale
# A fraction of peak memory bandwidth, measured on an MI355X in https://github.com/ROCm/rocm-libraries/pull/9168
_DEPTHWISE_SPEED = 0.35


def by_your_record(query: Query, problem: Problem) -> list[Solution]:
    """Returns the solutions in the user's record, fastest first; none if the record is only a copy of AMD's."""
    yours, amds = query.your_record(problem), query.system_records[problem]
    if _times(yours) == _times(amds):
        return []
    return _by_record(query, problem, yours, yours=True)


def by_amds_record(query: Query, problem: Problem) -> list[Solution]:
    return _in_the_release(query, problem, query.system_records[problem])


def solvers_of_a_borrowed_record(query: Query, problem: Problem) -> list[Solver]:
    """Returns the solvers in the sibling GPU's record that MIOpen goes by. Their times are not this GPU's."""
    return [solution.solver for solution in _in_the_release(query, problem, query.borrowed_records[problem])]


def _in_the_release(query: Query, problem: Problem, record: Record) -> list[Solution]:
    found = _by_record(query, problem, record)
    return [each for each in found if each.applicable or availability.is_in_the_release(query, each.solver)]


def is_surely_faster(fast: Solution, slow: Solution, factor: float = 2) -> bool:
    """Whether `fast` is over `factor` times as fast as `slow`, wherever in their ranges the two times lie."""
    return fast.bounds[1] * factor < slow.bounds[0]


def may_be_stale(recorded: Sequence[Solution]) -> bool:
    """Whether a record has only naive and GEMM solvers, as it would if it predates better solvers for its layer."""
    last_resort = all(algorithm_of(solution.name) in (Algorithm.NAIVE, Algorithm.GEMM) for solution in recorded)
    return last_resort and recorded[0].problem.groups == 1 and recorded[0].bounds[0] > _NEGLIGIBLE_MS


def merged_with_record(estimated: list[Solution], recorded: list[Solution]) -> list[Solution]:
    """Returns a record's solutions with the estimates of the algorithms that it lacks, fastest first.

    An estimate comes before the record's best only if it is surely faster.
    """
    algorithms = {algorithm_of(solution.name) for solution in recorded}
    absent = [solution for solution in estimated if algorithm_of(solution.name) not in algorithms]
    return sorted([*recorded, *absent], key=lambda solution: solution.bounds[1]) if recorded else estimated


def likely_winners(query: Query, problem: Problem) -> list[str]:
    """Returns the solvers that the forecast thinks may be the fastest, the likeliest first."""
    return [] if isinstance(query.estimator, str) else query.estimate(problem).likely


def is_forecast_for_this_gpu(query: Query) -> bool:
    """Whether the forecast has learnt from this GPU's own records."""
    return not (isinstance(query.estimator, str) or query.estimator.gpus)


def why_no_forecast(query: Query) -> str:
    return query.estimator if isinstance(query.estimator, str) else "no solver that has records applies"


def by_forecast(query: Query, problem: Problem, solvers: Sequence[Solver]) -> list[Solution]:
    """Returns the first of `solvers` of each algorithm with its estimate, fastest first, if there is a forecast."""
    if isinstance(estimator := query.estimator, str):
        return []
    estimate, found = query.estimate(problem), dict[tuple[Algorithm, bool], Solution]()
    for solver in solvers:
        kind = algorithm_of(solver.name), solver.needs == "ck"  # CK counts apart, as it needs less workspace
        if kind not in found and (timed := _depthwise_time(query, problem, solver) or estimate.of(solver.name)):
            origin = (estimate.nearest, estimator.carried_from, estimator.corrected_by)
            time = Time(timed[0], TimeSource.ESTIMATED, False, timed[1], *origin)
            found[kind] = replace(_on_users_rocm(query, problem, solver.name), listed_time=time)
    return sorted(found.values(), key=lambda solution: solution.time_ms or 0)


def _depthwise_time(query: Query, problem: Problem, solver: Solver) -> tuple[float, tuple[float, float]] | None:
    """Returns a time and range for CK's depthwise kernels, which are memory-bound and newer than the records."""
    setup = query.setup
    if not solver.name.startswith("ConvDepthwise") or not (gpu := data_sheet(setup.arch, setup.units, setup.gpu)):
        return None
    time_ms = LAUNCH_MS + (problem.x.nbytes + problem.y.nbytes) / (_DEPTHWISE_SPEED * gpu.gigabytes_per_second * 1e6)
    return time_ms, (time_ms / 2, time_ms * 2)


def untimed(query: Query, problem: Problem, solvers: Sequence[Solver]) -> list[Solution]:
    """Returns the solutions of these solvers, with no times."""
    solutions = (_on_users_rocm(query, problem, solver.name) for solver in solvers)
    return [replace(each, listed_time=Time(), results=Results()) for each in solutions]


def workspace_of(query: Query, problem: Problem, solver: Solver) -> int:
    """Returns a solver's workspace in bytes: MIOpen's answer, or an estimate if MIOpen cannot be asked."""
    size = query.workspace_sizes(problem).get(solver.id)
    if size is None:
        size = availability.added_by_the_release(query, problem).get(solver)
    return estimated_workspace(problem, solver) if size is None else size


def _times(record: Record) -> dict[str, float]:
    return {name: time for name, (time, _) in record.items()}


def _by_record(query: Query, problem: Problem, record: Record, *, yours: bool = False) -> list[Solution]:
    return [
        replace(_on_users_rocm(query, problem, name, size), listed_time=Time(time, TimeSource.DATABASE, yours))
        for name, (time, size) in sorted(record.items(), key=lambda entry: entry[1])
        if time > 0  # a solver that launched nothing has a time of 0
        and availability.may_run_recorded(query, problem, solver_named(name))
    ]


def _on_users_rocm(query: Query, problem: Problem, name: str, size: int | None = None) -> Solution:
    """Returns a solver's Solution with the name, workspace and known faults that it has on the user's ROCm."""
    solver = find_solver(name) if name.startswith("#") else solver_named(name)
    solution = describe(query, problem, solver)
    if solution.applicable and solution.workspace_size is not None:
        size = solution.workspace_size
    return replace(
        solution,
        name=name,
        workspace_size=workspace_of(query, problem, solver) if size is None else size,
        known_wrong=solution.known_wrong or known_wrong(solver, problem, query.setup.arch, query.release),
    )
