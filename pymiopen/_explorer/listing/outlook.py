"""Predicts what the user's ROCm does with a problem under PyTorch, following MIOpen's own steps.

PyTorch allocates the workspace that MIOpen asks for, and calls Find. If there is a record, Find returns it. If not,
FAST and immediate mode take MIOpen's guess, and the other modes time each solver that fits in that workspace.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.forecast.algorithms import Algorithm, algorithm_of
from pymiopen._explorer.listing import availability, times
from pymiopen._explorer.listing.query import Query
from pymiopen._ops.solvers.find_modes import ALWAYS_SEARCH, DEFAULT, NEVER_SEARCH
from pymiopen._ops.solvers.releases import NaiveSearch
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import Solver, find_solver, solver_named

_RUNS = 8  # of each solver in a search. MIOpen's limit of 5 seconds never takes effect
_NAIVE_BUDGET = 3  # times the best time, after which the newest releases abandon the naive solver
_NAIVE_START_MS = 0.1  # assumed. In one report the naive solver loses a 10 µs layer that it wins on older releases
_SEARCH_MS = 10.0  # a search's fixed overhead: the workspace, the find-db and loading kernels
COMPILE_MS = 1000.0  # roughly, for a kernel that is compiled for one shape
# The times that MIOpen's fixed rule invents for solvers that Debian's build cannot be asked about.
_GUESS_MS_FOR_CK, _GUESS_MS = 500.0, 40.0
_HEURISTIC_FIRST_MS = 10.0  # the time that MIOpen gives the first choice of its learnt heuristic
_HEURISTICS_WITH_CK = ("gfx90a", "gfx94", "gfx95")


class Trial(NamedTuple):
    """A solver that MIOpen's search runs.

    Args:
        name: the solver's name.
        runs: how often it is run.
        time_ms: the estimated or recorded time of one run; None if there is none.
    """

    name: str
    runs: int
    time_ms: float | None


@dataclass(frozen=True)
class FirstCall:
    """What happens the first time that PyTorch runs a problem.

    Args:
        workspace_size: the bytes that PyTorch allocates. For a search it is the most that any solver asks for.
        trials: the solvers that MIOpen's search runs; empty if there is no search.
        lost: the solvers that the search cannot run, as they need more workspace than that.
        repeats: whether every new process searches again, as it does in some modes and when a solver is lost.
    """

    workspace_size: int
    trials: tuple[Trial, ...] = ()
    lost: tuple[str, ...] = ()
    repeats: bool = False

    def search_ms(self, measured: Mapping[str, float] = {}) -> float | None:
        """Returns the time of the search: 0 if there is none, and None if a solver has no time.

        Args:
            measured: the milliseconds by solver to use in place of the estimates.
        """
        total = _SEARCH_MS if self.trials else 0.0
        for name, runs, time_ms in self.trials:
            if (time_ms := measured.get(name, time_ms)) is None:
                return None
            total += runs * time_ms + (0 if _is_dynamic(solver_named(name)) else COMPILE_MS)
        return total


@dataclass(frozen=True)
class Outlook:
    """What the user's ROCm does with a problem in one find mode.

    Args:
        by_time: the solutions that MIOpen may run, in its order of preference.
        passed_over: other solutions that apply and have a time, each with the `reason` why it is not run.
        first_call: the workspace and search of the first call; None if they are unknown.
        why_no_time: why the solutions have no time; empty if they have one.
    """

    by_time: list[Solution]
    passed_over: list[Solution] = field(default_factory=list)
    first_call: FirstCall | None = None
    why_no_time: str = ""


def outlook_of(query: Query, problem: Problem, mode: str) -> Outlook:
    if not problem.runnable:
        return Outlook([], why_no_time="MIOpen cannot run this problem")
    yours = times.by_your_record(query, problem)
    if mode in ALWAYS_SEARCH:
        return _with_a_search(query, problem, mode, yours or times.by_amds_record(query, problem))
    if yours:
        return Outlook(yours, [], FirstCall(yours[0].workspace_size or 0))
    return outlook_without_your_record(query, problem, mode)


def outlook_without_your_record(query: Query, problem: Problem, mode: str) -> Outlook:
    if recorded := times.by_amds_record(query, problem):
        return Outlook(recorded, _missing_from(query, recorded), FirstCall(recorded[0].workspace_size or 0))
    if borrowed := times.solvers_of_a_borrowed_record(query, problem):
        return _without_a_search(query, problem, borrowed, "a sibling GPU's record lacks it")
    if mode in NEVER_SEARCH:
        return _without_a_search(query, problem, _guesses(query, problem), "MIOpen's guess leaves it out")
    return _with_a_search(query, problem, mode, [])


def _missing_from(query: Query, recorded: list[Solution]) -> list[Solution]:
    """Returns the solutions that a stale record of AMD's lacks, and that are surely much faster than its best."""
    if not times.may_be_stale(recorded):
        return []
    problem, known = recorded[0].problem, [solution.solver for solution in recorded]
    return [
        replace(solution, reason="AMD's record lacks it")
        for solution in times.by_forecast(query, problem, list(filter(_is_dynamic, _candidates(query, problem))))
        if times.is_surely_faster(solution, recorded[0]) and solution.solver not in known
    ]


def _candidates(query: Query, problem: Problem) -> dict[Solver, int]:
    """Returns the solvers that apply with their workspace sizes, the forecast's likeliest winners first."""
    sizes = availability.applying(query, problem)
    likely = {}
    for name in times.likely_winners(query, problem):
        if (solver := solver_named(name)) in sizes:
            likely[solver] = sizes[solver]
        elif times.is_forecast_for_this_gpu(query) and availability.only_the_forecast_knows(query, problem, name):
            likely[solver] = times.workspace_of(query, problem, solver)
    return likely | sizes


def _guesses(query: Query, problem: Problem) -> list[Solver]:
    """Returns the solvers in the order in which MIOpen offers them when it has no record."""
    setup, offers = query.setup, query.offers(problem)
    offered = {find_solver(offer.id): offer.time for offer in offers}
    offered = {solver: time for solver, time in offered.items() if availability.is_built(query, solver)}
    here = query.workspace_sizes(problem)
    added = [solver for solver in _candidates(query, problem) if solver.id not in here and _is_dynamic(solver)]
    guesses = offered | {solver: _GUESS_MS_FOR_CK if solver.needs == "ck" else _GUESS_MS for solver in added}
    order = sorted(guesses, key=guesses.__getitem__)
    if offered and offers[0].time == _HEURISTIC_FIRST_MS and setup.arch.startswith(_HEURISTICS_WITH_CK):
        # The heuristic has learnt from the same records as the forecast, so it too would rank CK by its speed.
        fastest = times.by_forecast(query, problem, [order[0], *added])
        return list(dict.fromkeys([*(solution.solver for solution in fastest[:1]), *order]))
    return order


def _without_a_search(query: Query, problem: Problem, order: list[Solver], why_not: str) -> Outlook:
    """Returns the outlook when MIOpen takes the first solver of `order` untimed."""
    others = filter(_is_dynamic, _candidates(query, problem))
    estimated = {solution.solver: solution for solution in times.by_forecast(query, problem, [*order, *others])}
    if order and order[0] in estimated:
        by_time, why_no_time = [estimated.pop(solver) for solver in order if solver in estimated], ""
    else:
        by_time, why_no_time = times.untimed(query, problem, order), times.why_no_forecast(query)
    first_call = FirstCall(by_time[0].workspace_size or 0) if by_time else None
    return Outlook(by_time, [replace(each, reason=why_not) for each in estimated.values()], first_call, why_no_time)


def _with_a_search(query: Query, problem: Problem, mode: str, recorded: list[Solution]) -> Outlook:
    """Returns the outlook when MIOpen searches. `recorded` has times that override the forecast's."""
    through_pymiopen = problem in query.options.through_pymiopen  # pymiopen gives every solver its workspace
    sizes = _considered_by_search(problem, _candidates(query, problem), dynamic_only=mode == DEFAULT)
    starves_gemm = query.installation.starves_dilated_gemm and max(problem.dilation) > 1 and not through_pymiopen
    asked = [size for solver, size in sizes.items() if not (starves_gemm and solver.algorithm == "GEMM")]
    workspace = max(asked, default=0)
    fitting = [solver for solver in sizes if sizes[solver] <= workspace]
    lost = [solver for solver in sizes if solver not in fitting]

    naive_search = query.installation.naive_search if len(fitting) > 1 else NaiveSearch.TIMED
    skips_naive = naive_search is NaiveSearch.SKIPPED and not through_pymiopen
    tried = [solver for solver in fitting if not (solver.naive and skips_naive)]

    timed = times.merged_with_record(times.by_forecast(query, problem, [*tried, *sizes]), recorded)
    if naive_search is NaiveSearch.ABANDONED and not through_pymiopen and _is_over_before_naive_starts(timed, tried):
        timed = [solution for solution in timed if not solution.naive] + [each for each in timed if each.naive]
    by_time = [solution for solution in timed if solution.solver in tried]
    no_room = f"MIOpen's search gives it {workspace:,} bytes of workspace"
    passed_over = [
        replace(solution, reason=no_room if solution.solver in lost else "MIOpen's search skips it")
        for solution in timed
        if solution.solver not in tried
    ]
    trials = [_trial(solver, by_time, naive_search) for solver in tried]
    if through_pymiopen and len(tried) > 1:
        trials = [trial for trial in trials if not solver_named(trial.name).naive]
    repeats = bool(lost) or mode in ALWAYS_SEARCH
    first_call = FirstCall(workspace, tuple(trials), tuple(solver.name for solver in lost), repeats)
    if by_time:
        return Outlook(by_time, passed_over, first_call)
    order = [solver for solver in _guesses(query, problem) if solver in tried]
    order = sorted(dict.fromkeys([*order, *tried]), key=lambda solver: solver.naive and problem.groups == 1)
    untimed = times.untimed(query, problem, order) if availability.loaded_order_holds(query) else []
    return Outlook(untimed, [], first_call, times.why_no_forecast(query))


def _is_over_before_naive_starts(timed: Sequence[Solution], tried: Sequence[Solver]) -> bool:
    """Whether the naive solver's time budget, measured on the host's clock, ends before its kernel can start."""
    rivals = [solution.time_ms or 0 for solution in timed if solution.solver in tried and not solution.naive]
    return bool(rivals) and _NAIVE_BUDGET * rivals[0] < _NAIVE_START_MS


def _considered_by_search(problem: Problem, sizes: dict[Solver, int], *, dynamic_only: bool) -> dict[Solver, int]:
    """Returns the applicable solvers that a search considers, with their workspace sizes.

    Where the old 3x3 Winograd kernel applies to enough channels, MIOpen considers only dynamic Winograd solvers.
    """
    channels = problem.plain.output.shape[1]
    if solver_named("ConvBinWinograd3x3U") in sizes and channels >= 16 and channels % 2 == 0:
        return {solver: size for solver, size in sizes.items() if solver.algorithm == "Winograd" and solver.dynamic}
    return {solver: size for solver, size in sizes.items() if _is_dynamic(solver) or not dynamic_only}


def _trial(solver: Solver, by_time: Sequence[Solution], naive_search: NaiveSearch) -> Trial:
    """Returns a solver's Trial, with its algorithm's time or, failing that, the slowest time that is not naive."""
    algorithm = algorithm_of(solver.name)
    alike = [solution for solution in by_time if algorithm_of(solution.name) is algorithm]
    if not alike and algorithm is not Algorithm.NAIVE:
        alike = [solution for solution in by_time if not solution.naive][-1:]
    time_ms = alike[0].time_ms if alike else None
    is_abandoned = solver.naive and naive_search is NaiveSearch.ABANDONED
    if is_abandoned and time_ms and time_ms > _NAIVE_BUDGET * (by_time[0].time_ms or 0):
        return Trial(solver.name, 1, time_ms)
    return Trial(solver.name, _RUNS, time_ms)


def _is_dynamic(solver: Solver) -> bool:
    """Whether a solver's kernels serve every size. A solver that is newer than pymiopen's table counts as dynamic."""
    return solver.dynamic or not solver.id
