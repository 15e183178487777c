"""Detects what goes wrong with a problem on the user's ROCm, and describes each trouble in plain words."""

import math
from collections.abc import Iterator

from pymiopen._core.descriptors.sizes import INT_MAX, MOST_WORK_ITEMS, format_bytes, roughly
from pymiopen._core.descriptors.tensor import CHANNELS_LAST
from pymiopen._explorer.listing.listing import Listing
from pymiopen._explorer.listing.times import is_surely_faster
from pymiopen._ops.solvers.routes import workspace_budget
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import solver_named

CLEARLY_FASTER = 1.1  # for two recorded or measured times
_CLEARLY_FASTER_BY_ESTIMATES = 1.3  # the errors of two estimates for one layer mostly cancel
_GPU_TIMEOUT_MS = 2000  # the GPU timeout of Windows, and the shortest among Linux's drivers


def is_faster(after_ms: float, before_ms: float, *, estimated: bool) -> bool:
    """Whether a change gains enough to be advised."""
    return after_ms * (_CLEARLY_FASTER_BY_ESTIMATES if estimated else CLEARLY_FASTER) < before_ms


def beats(after: Solution | None, before: Solution | None, pieces: int = 1) -> bool:
    """Whether both solutions have times, and `pieces` runs of `after` beat `before` by enough to be advised."""
    if not (after and after.time_ms and before and before.time_ms):
        return False
    return is_faster(pieces * after.time_ms, before.time_ms, estimated=bool(after.time_range or before.time_range))


def troubles(listing: Listing) -> dict[str, str]:
    """Returns the text of each of a problem's troubles, by kind, such as "only_naive" or "int_max"."""
    return dict([*_solver_troubles(listing), *_size_troubles(listing)]) if listing.problem.runnable else {}


def _solver_troubles(listing: Listing) -> Iterator[tuple[str, str]]:
    expected, searched = listing.expected, listing.searched
    if expected is None and not listing.applicable:
        yield "no_solver", "No solver can run this problem."
    if lost := _lost_solver(listing):
        yield "lost_solver", lost
    elif expected and expected.naive:
        fitting = [
            each for each in listing.applicable if each.solver.dynamic and not each.over(listing.workspace_limit)
        ]
        if all(solution.naive for solution in (*fitting, *listing.by_time, *listing.outlook.passed_over)):
            yield "only_naive", "Only the naive solver is left, which is as a rule much the slowest."
    if expected and expected.known_wrong:
        yield "known_wrong", f"{expected.name}, which would run, is {expected.known_wrong}."
    elif faulty := [each for each in listing.applicable if each.known_wrong and each.name in searched]:
        yield "known_wrong", f"{faulty[0].name}, which MIOpen's search may take, is {faulty[0].known_wrong}."


def _lost_solver(listing: Listing) -> str | None:
    """Returns a message if MIOpen's search has no workspace for GEMM, and GEMM would have won."""
    expected, lost = listing.expected, listing.first_call.lost if listing.first_call else ()
    if not (expected and lost):
        return None
    timed = next((solution for solution in listing.outlook.passed_over if solution.name in lost), None)
    if not (beats(timed, expected) if timed else expected.naive):
        return None
    loses = f"{timed.name}, {timed.time_text}," if timed else lost[0]
    return (
        f"MIOpen asks PyTorch for no workspace for GEMM on a dilated layer, so its search loses {loses} and keeps "
        f"{expected.name}. It records no such search, so each new process makes it again."
    )


def huge_workspace(listing: Listing) -> str | None:
    """Returns a message if PyTorch allocates far more workspace than the tensors take."""
    expected, first_call = listing.expected, listing.first_call
    if not (expected and first_call) or listing.workspace_size <= workspace_budget(listing.problem):
        return None
    size, own = format_bytes(listing.workspace_size), format_bytes(expected.workspace_size or 0)
    if size == own:
        return f"{expected.name} would take {size} of workspace."
    return f"MIOpen's search would take {size} of workspace, though {expected.name} needs {own}."


def long_kernel(listing: Listing) -> str | None:
    """Returns a message if the naive solver's single kernel runs so long that the driver may reset a desktop GPU."""
    expected, trials = listing.expected, listing.first_call.trials if listing.first_call else ()
    if not listing.setup.arch.startswith("gfx1"):
        return None
    if expected and expected.naive:
        when, time_ms = "in every call", expected.time_ms
    else:
        when, time_ms = "in MIOpen's search", next((ms for name, _, ms in trials if solver_named(name).naive), None)
    if not time_ms or time_ms < _GPU_TIMEOUT_MS:
        return None
    return (
        f"The naive solver runs {when}, as one kernel of about {roughly(time_ms / 1000)} s. A GPU that also drives a "
        "display may be reset after 2 s."
    )


def slow_record(listing: Listing) -> str | None:
    """Returns a message if the user's own record keeps a much faster solver from running."""
    yours, other = listing.expected, listing.overridden
    if not (yours and yours.yours and other and other.name != yours.name):
        return None
    if is_surely_faster(other, yours) or (yours.naive and other.time_ms is None):
        return f"Your record has {yours.name} at {yours.time_text}, and overrides {other.name} ({other.time_text})."
    return None


def _size_troubles(listing: Listing) -> Iterator[tuple[str, str]]:
    problem, memory, expected = listing.problem, listing.setup.memory, listing.expected
    timed = listing.is_timed
    role = max("xwy", key=lambda role: problem.tensor(role).size)
    largest = problem.tensor(role)
    if largest.size > INT_MAX and not (timed and expected and not expected.naive):
        stride = f", and its batch stride is {largest.strides[0]:,}" if largest.strides[0] > INT_MAX else ""
        yield "int_max", f"{role} has {largest.size:,} elements{stride}: past INT_MAX, where most solvers refuse."
    launches_naive = any(solver_named(name).naive for name in listing.searched) or (expected and expected.naive)
    if (items := problem.naive_work_items) > MOST_WORK_ITEMS and launches_naive and not timed:
        yield (
            "launch_limit",
            f"MIOpen's search runs the naive solver, whose launch of {items:,} work-items is past the GPU's limit of "
            "2^32. It fails, or runs only a part and seems the fastest (https://github.com/ROCm/rocm-libraries/issues/2105).",
        )
    tensors = problem.nbytes
    if tensors > memory:
        yield "tensor_memory", f"x, w and y take {format_bytes(tensors)}, more than the GPU's {format_bytes(memory)}."
    size = listing.workspace_size
    name = expected.name if expected and expected.workspace_size == size else "MIOpen's search"
    unfolds = math.prod(problem.w.shape[2:]) > 1 and problem.layout not in CHANNELS_LAST
    if unfolds and (expected is None or expected.naive) and max(problem.dilation) == 1:
        name, size = "GEMM", problem.im2col_size * problem.x.dtype.itemsize
    if size > memory or size > memory - tensors > 0:
        room = f"the GPU's memory ({format_bytes(memory)})"
        if size <= memory:
            room = f"what the GPU's memory leaves beside the tensors ({format_bytes(memory - tensors)})"
        yield "workspace_memory", f"{name} needs {format_bytes(size)} of workspace, which exceeds {room}."
