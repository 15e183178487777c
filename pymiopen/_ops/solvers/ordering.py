"""The order in which plans try solvers, and in which the explorer lists them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.find_db import Record
from pymiopen._gpu.native.convolution import OfferedSolution
from pymiopen._ops.solvers.table import find_solver


def in_order(
    offered: Sequence[int], applicable: Callable[[], Iterable[int]], order_is_reliable: Callable[[], bool]
) -> Iterator[int]:
    """Yields the ids of the solvers that apply, best first.

    1. The solvers that MIOpen offers, in its order.
    2. The others: GEMM, which needs no tuning, and then by id.
    3. The naive one.

    If MIOpen's order is reliable and starts with the naive solver, it is kept. If it is reliable and has the naive
    solver later, the solvers behind that go last with it. The two callbacks are costly, and are called only if needed.
    """
    at = next((at for at, solver in enumerate(offered) if find_solver(solver).naive), len(offered))
    faster, naive, slower = offered[:at], offered[at : at + 1], offered[at + 1 :]
    yield from faster
    first: Sequence[int]
    if not (naive and order_is_reliable()):
        first, last = slower, naive
    elif faster:
        first, last = [], offered[at:]
    else:
        first, last = offered, []
    yield from first
    others = [find_solver(solver) for solver in set(applicable()).difference(offered)]
    others.sort(key=lambda solver: (solver.naive, solver.algorithm != "GEMM", solver.id))
    yield from (solver.id for solver in others)
    yield from last


def is_order_reliable(problem: Problem, offers: Sequence[OfferedSolution], records: Iterable[Record]) -> bool:
    """Whether MIOpen's order comes from a find-db record. With no record, MIOpen silently invents times.

    A guess of the naive solver for a depthwise layer also counts as reliable: that solver is the fastest in 97% of
    AMD's forward records for gfx942, and in 89% for the data's gradient.
    """
    if not offers:
        return False
    first, plain = offers[0], problem.plain
    if find_solver(first.id).naive and plain.groups == plain.x.shape[1] > 1 and plain.direction != "backward_weights":
        return True
    times = (time for record in records for time, _ in record.values())
    return any(math.isclose(first.time, time, rel_tol=1e-5) for time in times)
