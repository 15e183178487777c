"""The ways in which a plan can give a convolution to a fast solver: whole, in pieces, or in the other layout."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from pymiopen._core.descriptors.pieces import Split, splits, unfolded_bytes
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX
from pymiopen._ops.solvers.known_faults import is_too_large
from pymiopen._ops.solvers.solution import Solution

MOST_BYTES = INT_MAX  # no solver has a size fault while the tensors and GEMM's im2col buffer are within this
WORTH_COPYING = 1 << 24  # multiply-adds. Below that, the naive solver is done before the copies could be launched


class Ranked(Protocol):
    """A problem's solutions on one GPU."""

    problem: Problem
    arch: str

    def solutions(self) -> Iterable[Solution]:
        """Yields the solutions that apply, best first."""


Rank = Callable[[Problem], Ranked]


@dataclass(frozen=True)
class Route:
    """How a problem reaches a fast solver: in which layout, split how, and the first (or only) piece's solution."""

    problem: Problem
    split: Split | None
    solution: Solution


def fast_solution(ranked: Ranked, limit: int | None) -> Solution | None:
    """Returns the solution that a plan would take; None if it is naive, or a better one fails only by size."""
    for solution in ranked.solutions():
        if solution.objection(limit) is None:
            return None if solution.naive else solution
        if solution.in_build and solution.known_wrong and is_too_large(ranked.problem, solution.solver, ranked.arch):
            return None
    return None


def helpful_split(whole: Ranked, rank: Rank, limit: int | None) -> Split | None:
    """Returns the split with the fewest pieces that all have a fast solver, if the whole is too large for one."""
    plain = whole.problem.plain
    if unfolded_bytes(plain) <= MOST_BYTES or fast_solution(whole, limit):
        return None
    evened = map(Split.evened, splits(plain, MOST_BYTES))
    return next((split for split in evened if all(fast_solution(rank(part), limit) for part in split.problems)), None)


def fast_route(problem: Problem, rank: Rank, limit: int | None) -> Route | None:
    """Returns how a plan would run the problem; None if that is not by a fast solver."""
    whole = rank(problem)
    split = helpful_split(whole, rank, limit)
    solution = fast_solution(rank(split.problems[0]) if split else whole, limit)
    return Route(problem, split, solution) if solution else None


def workspace_budget(problem: Problem) -> int:
    """Returns the largest reasonable workspace, in bytes. It has room for solvers that transpose every tensor."""
    return max(MOST_BYTES, 2 * problem.nbytes)


def route_in_either_layout(problem: Problem, rank: Rank) -> Route | None:
    """Returns a fast route in the problem's layout or else the other: the one that mi.torch.enable() times."""
    limit = workspace_budget(problem)
    route = fast_route(problem, rank, limit)
    if route is None and is_worth_copying(problem):
        return fast_route(problem.replace(layout=problem.other_layout), rank, limit)
    return route


def is_worth_copying(problem: Problem) -> bool:
    """Whether changing the layout may pay. For a depthwise layer, the naive solver is usually the fastest."""
    depthwise = problem.groups > 1 and problem.plain.w.shape[1] == 1
    return problem.multiply_adds >= WORTH_COPYING and not depthwise
