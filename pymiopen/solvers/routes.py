"""Better ways to run a convolution than MIOpen's own choice: in pieces, in the other layout, or by another solver.

Plans, `mi.torch.enable` and the sweep all decide here, so a sweep foretells what the other two will do.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from pymiopen.descriptors.advice import layout_words
from pymiopen.descriptors.pieces import Split, splits, unfolded_bytes
from pymiopen.descriptors.problem import Problem
from pymiopen.descriptors.sizes import INT_MAX, format_bytes
from pymiopen.solvers.known_faults import Workaround, faults_of, is_too_large
from pymiopen.solvers.releases import Release
from pymiopen.solvers.solution import Solution

MOST_BYTES = INT_MAX  # in a tensor, or in GEMM's im2col buffer: up to here, no solver minds the size
WORTH_COPYING = 1 << 24  # multiply-adds. Below that, the naive solver is done before the copies could be launched


class Ranked(Protocol):
    """A problem's solutions on one GPU."""

    problem: Problem
    arch: str
    release: Release | None

    @property
    def well_founded(self) -> bool:
        """Whether a record says which is the fastest. If none does, MIOpen's search may take any."""

    def solutions(self) -> Iterable[Solution]:
        """Those that apply, best first."""

    def unordered(self) -> Iterable[Solution]:
        """The same in any order, which may be quicker to have."""


Rank = Callable[[Problem], Ranked]


class Cause(StrEnum):
    """Why MIOpen's own choice will not do."""

    WRONG = "wrong"
    NAIVE = "naive"
    WORKSPACE = "workspace"


@dataclass(frozen=True)
class Route:
    """`problem` is in the layout that it runs in. `solution` is its own, or that of its first piece."""

    problem: Problem
    split: Split | None
    solution: Solution


@dataclass(frozen=True)
class Takeover:
    """A problem that pymiopen runs better than MIOpen would by itself."""

    problem: Problem
    cause: Cause
    trouble: str
    route: Route

    @property
    def how(self) -> str:
        layout, split = self.route.problem.layout, self.route.split
        ways = [] if layout == self.problem.layout else [layout_words(str(layout))]
        return " and ".join([*ways, f"in {split.in_brief}"] if split else ways) or "in a way that is right"

    def __str__(self) -> str:
        return f"{self.trouble}; pymiopen runs it {self.how}"


def fast_solution(ranked: Ranked, limit: int | None) -> Solution | None:
    """The solution that a plan would take; None if that is naive, or if a better one fails only for the size."""
    for solution in ranked.solutions():
        if solution.objection(limit) is None:
            return None if solution.naive else solution
        if solution.in_build and solution.known_wrong and is_too_large(ranked.problem, solution.solver, ranked.arch):
            return None
    return None


def helpful_split(whole: Ranked, rank: Rank, limit: int | None) -> Split | None:
    """The fewest pieces that have a fast solver, if only its size keeps the whole from one."""
    plain = whole.problem.plain
    if unfolded_bytes(plain) <= MOST_BYTES or fast_solution(whole, limit):
        return None
    evened = map(Split.evened, splits(plain, MOST_BYTES))
    return next((split for split in evened if all(fast_solution(rank(part), limit) for part in split.problems)), None)


def fast_route(problem: Problem, rank: Rank, limit: int | None) -> Route | None:
    """How a plan would run the problem, if that is by a fast solver."""
    whole = rank(problem)
    split = helpful_split(whole, rank, limit)
    solution = fast_solution(rank(split.problems[0]) if split else whole, limit)
    return Route(problem, split, solution) if solution else None


def fair_workspace(problem: Problem) -> int:
    """More than this is huge. It leaves room for the solvers that transpose every tensor."""
    return max(MOST_BYTES, 2 * sum(problem.tensor(role).nbytes for role in "xwy"))


def takeover(problem: Problem, rank: Rank) -> Takeover | None:
    """None if MIOpen's own choice is right and fast, or if pymiopen has nothing better."""
    ranked, limit = rank(problem), fair_workspace(problem)
    if _any_choice_is_good(ranked) or (found := _trouble(ranked, limit)) is None:
        return None
    cause, trouble = found
    route = fast_route(problem, rank, limit)
    if route and not route.split and cause is not Cause.WRONG:
        return None  # MIOpen's search has that solver too
    if route is None and is_worth_copying(problem):
        route = fast_route(problem.replace(layout=problem.other_layout), rank, limit)
    if route is None and cause is Cause.WRONG:
        right = next((solution for solution in ranked.solutions() if solution.objection(limit) is None), None)
        route = Route(problem, None, right) if right else None
    return Takeover(problem, cause, trouble, route) if route else None


def _any_choice_is_good(ranked: Ranked) -> bool:
    """That is so for most layers, and spares a model whose lengths vary the cost of MIOpen's order for each."""
    if unfolded_bytes(ranked.problem.plain) > MOST_BYTES:
        return False
    built = [solution for solution in ranked.unordered() if solution.in_build]
    sound = not any(solution.over(MOST_BYTES) or _wrong(ranked, solution, surely_runs=True) for solution in built)
    return sound and any(not solution.naive for solution in built)


def is_worth_copying(problem: Problem) -> bool:
    """The naive solver is as a rule the fastest for a depthwise layer."""
    depthwise = problem.groups > 1 and problem.plain.w.shape[1] == 1
    return problem.multiply_adds >= WORTH_COPYING and not depthwise


def _trouble(ranked: Ranked, limit: int) -> tuple[Cause, str] | None:
    built = (solution for solution in ranked.solutions() if solution.in_build)
    if (first := next(built, None)) is None:
        return Cause.NAIVE, "MIOpen has no solver for it"
    rivals = [] if ranked.well_founded and not first.naive else list(built)
    fast = [solution for solution in (first, *rivals) if not solution.naive]
    if wrong := _wrong(ranked, first, surely_runs=ranked.well_founded or fast in ([], [first])):
        return Cause.WRONG, wrong
    searched = [] if ranked.well_founded else [rival for rival in rivals if rival.solver.in_usual_search]
    if wrong := next(filter(None, (_wrong(ranked, rival, surely_runs=False) for rival in searched)), None):
        return Cause.WRONG, wrong
    if first.naive and (not fast or unfolded_bytes(ranked.problem.plain) > MOST_BYTES):
        return Cause.NAIVE, "MIOpen would take its naive solver"
    if first.over(limit):
        return Cause.WORKSPACE, f"{first.name} would take {format_bytes(first.workspace_size or 0)} of workspace"
    return None


def _wrong(ranked: Ranked, solution: Solution, *, surely_runs: bool) -> str | None:
    """A fault that plans work around counts only if the solver surely runs, or if it spoils the search itself."""
    if solution.known_wrong:
        return f"{solution.name} is {solution.known_wrong}"
    for fault in faults_of(solution.solver, ranked.problem, ranked.arch, ranked.release):
        if fault.workaround is Workaround.SPLIT_LAUNCH or (fault.workaround and surely_runs):
            return f"{solution.name} is known to be wrong with {fault.what}"
    return None
