"""What mi.torch.enable() will do with a problem on the user's ROCm, and how long that will take."""

from collections.abc import Callable
from dataclasses import replace

from pymiopen.descriptors.problem import Problem
from pymiopen.solvers.listing import Listing
from pymiopen.solvers.routes import Takeover, takeover
from pymiopen.solvers.solution import Solution
from pymiopen.virtual.targets import data_sheet

ENABLE = "import pymiopen as mi; mi.torch.enable()"
_COPY_SPEED = 0.8  # of the memory's peak


class OnTheirRocm:
    """A listing's solutions as a plan would rank them on the user's ROCm, which has solvers that Debian's lacks."""

    def __init__(self, listing: Listing) -> None:
        self.problem, self.arch, self.well_founded = listing.problem, listing.setup.arch, listing.is_timed
        self.release, self._listing = listing.release, listing

    def solutions(self) -> list[Solution]:
        listing = self._listing
        timed = [replace(found, in_build=True, workspace_size=found.workspace_size or 0) for found in listing.by_time]
        others = [found for found in listing.applicable if all(found.id != known.id for known in timed)]
        return timed + others if self.well_founded else sorted(timed + others, key=lambda found: found.naive)

    unordered = solutions


def takeover_of(listing: Listing, explore: Callable[[Problem], Listing]) -> Takeover | None:
    """None also where it cannot be told what MIOpen would run."""
    if not listing.problem.runnable or (listing.applicable and not listing.by_time):
        return None
    return takeover(listing.problem, lambda problem: OnTheirRocm(explore(problem)))


def time_with(better: Takeover, listing: Listing) -> float | None:
    """The milliseconds of all pieces, and of the copies to the other layout and into the pieces."""
    route, setup = better.route, listing.setup
    gpu = data_sheet(setup.arch, setup.units, setup.gpu)
    if route.solution.time_ms is None or gpu is None:
        return None
    copies = (route.problem.layout != better.problem.layout) + bool(route.split and route.split.axis)
    moved = 2 * copies * (route.problem.x.nbytes + route.problem.y.nbytes)
    solving = route.solution.time_ms * (route.split.count if route.split else 1)
    return solving + moved / (_COPY_SPEED * gpu.gigabytes_per_second * 1e6)
