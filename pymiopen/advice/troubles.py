"""What is amiss with a problem on the user's ROCm, in plain words."""

import math
from collections.abc import Iterator

from pymiopen.descriptors.sizes import INT_MAX, MOST_WORK_ITEMS, format_bytes
from pymiopen.descriptors.tensor import CHANNELS_LAST
from pymiopen.solvers.listing import Listing

_MUCH_FASTER = 2


def troubles(listing: Listing) -> dict[str, str]:
    """Text by kind. A remedy must lead to a problem that has not the same kind."""
    return dict([*_choice(listing), *_size(listing)]) if listing.problem.runnable else {}


def _choice(listing: Listing) -> Iterator[tuple[str, str]]:
    expected = listing.expected
    if expected is None and not listing.applicable:
        yield "no_solver", "No solver can run this problem."
    if expected and expected.naive:
        fitting = [solution for solution in listing.applicable if not solution.over(listing.workspace_limit)]
        if all(solution.naive for solution in (*fitting, *listing.by_time)):
            yield "only_naive", "Only the naive solver is left, which is as a rule much the slowest."
    if expected and expected.known_wrong:
        yield "known_wrong", f"{expected.name}, which would run, is {expected.known_wrong}."
    elif not listing.is_timed:
        faulty = (solution for solution in listing.applicable if solution.known_wrong)
        if first := next((solution for solution in faulty if solution.solver.in_usual_search), None):
            yield "known_wrong", f"{first.name}, which MIOpen's search may take, is {first.known_wrong}."


def overriding(listing: Listing) -> str | None:
    """Whether the user's own record keeps a much faster solver from running."""
    yours, other = listing.expected, listing.overridden
    if not (yours and yours.yours and other and other.name != yours.name):
        return None
    if other.bounds[1] * _MUCH_FASTER < yours.bounds[0] or (yours.naive and other.time_ms is None):
        return f"Your record has {yours.name} at {yours.time_text}, and overrides {other.name} ({other.time_text})."
    return None


def _size(listing: Listing) -> Iterator[tuple[str, str]]:
    problem, memory, expected = listing.problem, listing.setup.memory, listing.expected
    timed = listing.is_timed
    role = max("xwy", key=lambda role: problem.tensor(role).size)
    largest = problem.tensor(role)
    if largest.size > INT_MAX and not (timed and expected and not expected.naive):
        stride = f", and its batch stride is {largest.strides[0]:,}" if largest.strides[0] > INT_MAX else ""
        yield "int_max", f"{role} has {largest.size:,} elements{stride}: past INT_MAX, where most solvers refuse."
    if (items := problem.naive_work_items) > MOST_WORK_ITEMS and not timed:
        yield (
            "launch_limit",
            f"MIOpen's search runs the naive solver, whose launch of {items:,} work-items is past the GPU's limit of "
            "2^32. It fails, or runs only a part and seems the fastest (https://github.com/ROCm/rocm-libraries/issues/2105).",
        )
    tensors = sum(problem.tensor(role).nbytes for role in "xwy")
    if tensors > memory:
        yield "tensor_memory", f"x, w and y take {format_bytes(tensors)}, more than the GPU's {format_bytes(memory)}."
    name, size = (expected.name, expected.workspace_size or 0) if expected else ("", 0)
    unfolds = math.prod(problem.w.shape[2:]) > 1 and problem.layout not in CHANNELS_LAST
    if unfolds and (expected is None or expected.naive):
        name, size = "GEMM", problem.im2col_size * problem.x.dtype.itemsize
    if size > memory or size > memory - tensors > 0:
        room = f"the GPU's memory ({format_bytes(memory)})"
        if size <= memory:
            room = f"what the GPU's memory leaves beside the tensors ({format_bytes(memory - tensors)})"
        yield "workspace_memory", f"{name} needs {format_bytes(size)} of workspace, which exceeds {room}."
