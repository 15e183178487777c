"""The ways in which a plan can give a convolution to a fast solver: whole, in pieces, or in the other layout."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from pymiopen._core.descriptors.pieces import Split, splits, unfolded_bytes
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX
from pymiopen._ops.solvers.known_faults import is_too_large
from pymiopen._ops.solvers.solution import Solution

MOST_BYTES = INT_MAX  # in a tensor, or in GEMM's im2col buffer: up to here, no solver minds the size
WORTH_COPYING = 1 << 24  # multiply-adds. Below that, the naive solver is done before the copies could be launched


class Ranked(Protocol):
    """A problem's solutions on one GPU."""

    problem: Problem
    arch: str

    def solutions(self) -> Iterable[Solution]:
        """Those that apply, best first."""


Rank = Callable[[Problem], Ranked]


@dataclass(frozen=True)
class Route:
    """`problem` is in the layout that it runs in. `solution` is its own, or that of its first piece."""

    problem: Problem
    split: Split | None
    solution: Solution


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


def route_in_either_layout(problem: Problem, rank: Rank) -> Route | None:
    """Returns the route by which mi.torch.enable() enters MIOpen in its race, if there is a fast one."""
    limit = fair_workspace(problem)
    route = fast_route(problem, rank, limit)
    if route is None and is_worth_copying(problem):
        return fast_route(problem.replace(layout=problem.other_layout), rank, limit)
    return route


def is_worth_copying(problem: Problem) -> bool:
    """The naive solver is as a rule the fastest for a depthwise layer."""
    depthwise = problem.groups > 1 and problem.plain.w.shape[1] == 1
    return problem.multiply_adds >= WORTH_COPYING and not depthwise
