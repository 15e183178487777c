"""The one rule for what counts as a regression, between two sweeps or two builds of MIOpen."""

from pymiopen._explorer.listing.times import is_surely_faster
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.time import TimeSource


def regression(before: Solution, after: Solution, tolerance: float) -> str:
    """Returns how a solver has got worse for a problem, such as "became wrong"; or "" if it has not."""
    if before.applicable and not after.applicable:
        return "stopped applying"
    if after.compilation and not after.compilation.ok and not (before.compilation and not before.compilation.ok):
        return "stopped compiling"
    if after.verification and after.verification.failed and not (before.verification and before.verification.failed):
        return "became wrong" if after.verification.verdict == "wrong" else "began to crash"
    if before.verification and before.verification.ok and after.verification and not after.verification.ok:
        return "stopped running"
    is_measured = before.time_source is after.time_source is TimeSource.MEASURED
    return "got slower" if is_measured and is_slower(before, after, tolerance) else ""


def is_slower(before: Solution, after: Solution, tolerance: float) -> bool:
    """Whether the time grew by more than the fraction `tolerance`. For an estimate, its whole range must have."""
    return is_surely_faster(before, after, 1 + tolerance)
