"""Queries to MIOpen that compile nothing. They run in a worker, as they write to the user find-db.

MIOpen has no call that lists every solver that applies. But GetSolution filters a find-db record by applicability, so a
record that names every solver gets the exact list; a sentinel time shows that it was read. That relies on MIOpen's
private file format. If it changes, solvers that MIOpen does not offer become "unknown", and cannot be named.
"""

import contextlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.formats.find_db import write_record
from pymiopen._gpu.device.runtime import device_info
from pymiopen._gpu.native import build
from pymiopen._gpu.native.convolution import NativeConvolution, OfferedSolution, is_convolution_solver
from pymiopen._gpu.native.library import load
from pymiopen._gpu.workers import miopen
from pymiopen._ops.solvers.releases import NaiveSearch
from pymiopen._ops.solvers.results import Setup
from pymiopen._ops.solvers.table import solver_table
from pymiopen._ops.solvers.verdicts import Verdict, Verdicts

# The time given to every solver. MIOpen falls back silently if it misses the record; this shows that it did not.
_SENTINEL = 777.25

WorkspaceSizes = dict[int, int | None]
"""The solvers that apply to a problem, by id; each with its bytes, or None if MIOpen fails to give them."""


class Installation(NamedTuple):
    """A worker's MIOpen and GPU: the public Setup, its database paths, and how its search behaves."""

    setup: Setup
    system_db: Path | None  # the folder
    user_find_db: Path | None
    registered: frozenset[int]  # the ids in table.csv that this version has
    naive_search: NaiveSearch
    starves_dilated_gemm: bool  # whether its workspace query leaves GEMM out for a dilated layer


def installation(package: str, virtual: bool) -> Installation:
    user_find_db, gpu = _users_own_find_db(), device_info(miopen.device())
    setup = Setup(
        library=str(load().path),
        version=load().version,
        package=package,
        missing=build.missing_parts(gpu.arch),
        device=gpu.name,
        arch=gpu.arch,
        units=gpu.units,
        memory=gpu.memory,
        database=None,
        virtual=virtual,
    )
    return Installation(setup, build.system_db_folder(), user_find_db, _registered(), *_search_rules())


@cache
def _search_rules() -> tuple[NaiveSearch, bool]:
    """Probes the library for an Installation's `naive_search` and `starves_dilated_gemm`."""
    naive_search = NaiveSearch.TIMED
    if build.is_switched_on("MIOPEN_NAIVE_TIMEOUT"):
        naive_search = NaiveSearch.ABANDONED
    elif build.is_switched_on("MIOPEN_NAIVE_DISABLE_IF_ALT"):
        naive_search = NaiveSearch.SKIPPED
    # Only GEMM needs much workspace for this layer.
    dilated = Problem(TensorSpec((1, 3, 33, 35)), TensorSpec((5, 3, 7, 7)), padding=6, dilation=2)
    offered = NativeConvolution(miopen.handle(), dilated).search_workspace_size()
    return naive_search, offered < dilated.im2col_size * dilated.x.dtype.itemsize


@cache
def _registered() -> frozenset[int]:
    return frozenset(filter(is_convolution_solver, solver_table()))


def _users_own_find_db() -> Path | None:
    find_db = miopen.find_db()
    return miopen.users_own_db() / find_db.name if find_db else None


@cache
def _every_solver(direction: str) -> str:
    """Returns find-db entries that name every solver. MIOpen skips unknown names and switched-off algorithms."""
    prefix = f"miopenConvolution{DIRECTIONS[direction].algorithm}Algo"
    solvers = [solver for solver in solver_table().values() if solver.is_for(direction)]
    algorithms = {name: prefix + solver.algorithm for solver in solvers for name in solver.names}
    return write_record("", dict.fromkeys(algorithms, (_SENTINEL, 0)), algorithms)


def applicable(problems: Sequence[Problem]) -> list[tuple[WorkspaceSizes | None, dict[int, Verdict]]]:
    """Returns each problem's WorkspaceSizes (None if MIOpen would not say) and its failed solvers' verdicts."""
    records = {problem.plain.db_key + _every_solver(problem.plain.direction) for problem in problems}
    miopen.write_find_db("".join(records).encode())
    device, user_db = miopen.device(), miopen.users_own_db()
    return [(_workspace_sizes(problem), Verdicts(problem, device, user_db).failed()) for problem in problems]


def _workspace_sizes(problem: Problem) -> WorkspaceSizes | None:
    convolution = NativeConvolution(miopen.handle(), problem)
    offers = convolution.solutions()
    if any(offer.time != _SENTINEL for offer in offers):
        return None
    return {offer.id: convolution.known_workspace_size(offer.id) for offer in offers}


def offered(problems: Sequence[Problem]) -> list[list[OfferedSolution]]:
    """Returns what GetSolution offers the user for each problem. With no record, each takes several milliseconds.

    A deterministic problem is asked without the user's records, which change with every measurement.
    """
    miopen.write_find_db(b"")
    offers = {problem: _offers(problem) for problem in problems if problem.deterministic}
    if path := _users_own_find_db():
        with contextlib.suppress(OSError):
            miopen.write_find_db(path.read_bytes())
    return [offers[problem] if problem.deterministic else _offers(problem) for problem in problems]


def _offers(problem: Problem) -> list[OfferedSolution]:
    convolution = NativeConvolution(miopen.handle(), problem)
    return [
        offer._replace(workspace_size=convolution.known_workspace_size(offer.id)) for offer in convolution.solutions()
    ]
