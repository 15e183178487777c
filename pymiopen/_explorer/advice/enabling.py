"""Forecasts the route that mi.torch.enable() takes through MIOpen: its best solver, run by a plan.

enable() also times pymiopen's kernel and PyTorch's own, which cannot be forecast, so it is at least this fast.
"""

from collections.abc import Callable
from dataclasses import replace

from pymiopen._core.descriptors.operand_errors import layout_words
from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.listing.listing import Listing
from pymiopen._ops.solvers.routes import Route, route_in_either_layout
from pymiopen._ops.solvers.solution import Solution
from pymiopen._virtual.targets import data_sheet

ENABLE = "import pymiopen as mi; mi.torch.enable()"
_COPY_SPEED = 0.8  # as a fraction of peak memory bandwidth


class ExpectedRanking:
    """Ranks a listing's solutions as a plan would on the user's ROCm, which has solvers that Debian's lacks."""

    def __init__(self, listing: Listing) -> None:
        self.problem, self.arch, self._listing = listing.problem, listing.setup.arch, listing

    def solutions(self) -> list[Solution]:
        listing = self._listing
        timed = [replace(each, in_build=True) for each in (*listing.by_time, *listing.outlook.passed_over)]
        timed.sort(key=lambda each: each.time_ms or 0)
        others = [each for each in listing.applicable if all(each.id != known.id for known in timed)]
        return timed + others if listing.is_timed else sorted(timed + others, key=lambda each: each.naive)


def route_under_enable(listing: Listing, explore: Callable[[Problem], Listing]) -> Route | None:
    """Returns the route that enable() takes through MIOpen; None if no solver is fast, or the choice is unknown."""
    if not listing.problem.runnable or (listing.applicable and not listing.by_time):
        return None
    return route_in_either_layout(listing.problem, lambda problem: ExpectedRanking(explore(problem)))


def route_in_words(route: Route, problem: Problem) -> str:
    """Describes a route, as in "GemmFwdRest, channels-first (NCDHW) and in 4 pieces along D"."""
    ways = [] if route.problem.layout == problem.layout else [layout_words(str(route.problem.layout))]
    ways += [f"in {route.split.in_brief}"] if route.split else []
    return ", ".join(filter(None, [route.solution.name, " and ".join(ways)]))


def time_of_route(route: Route, listing: Listing) -> float | None:
    """Returns a route's milliseconds: all its pieces, plus the copies to the other layout and into the pieces."""
    setup = listing.setup
    gpu = data_sheet(setup.arch, setup.units, setup.gpu)
    if route.solution.time_ms is None or gpu is None:
        return None
    copies = (route.problem.layout != listing.problem.layout) + bool(route.split and route.split.axis)
    moved = 2 * copies * (route.problem.x.nbytes + route.problem.y.nbytes)
    solving = route.solution.time_ms * (route.split.count if route.split else 1)
    return solving + moved / (_COPY_SPEED * gpu.gigabytes_per_second * 1e6)
