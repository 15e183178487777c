"""Builds one solver's Solution from a Query's answers: whether the solver applies, why not, and its records."""

from dataclasses import replace
from typing import Any

from pymiopen._core.descriptors.directions import ALGORITHMS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.find_db import Record
from pymiopen._explorer.listing.query import Query
from pymiopen._gpu.native.convolution import OfferedSolution
from pymiopen._ops.solvers.known_faults import known_wrong
from pymiopen._ops.solvers.results import Results, Setup, Verification
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import PARTS, Solver
from pymiopen._ops.solvers.time import Time, TimeSource

_UNKNOWN = "unknown: MIOpen did not offer it, and would not say if it applies"


def describe(query: Query, problem: Problem, solver: Solver, offer: OfferedSolution | None = None) -> Solution:
    """Returns a solver's Solution. An `offer` from MIOpen proves that it applies, even if pymiopen's table lacks it."""
    setup, sizes = query.setup, query.workspace_sizes(problem)
    amds, yours = _entry(query.system_records[problem], solver), query.your_record(problem)
    users = _entry(yours or query.user_records[problem], solver)  # MIOpen reads the user's record first
    time_ms, _ = users or amds or (None, None)
    source = TimeSource.VIRTUAL if users and not yours else TimeSource.DATABASE

    size: int | None
    if offer or solver.id in sizes:
        applicable, reason = True, ""
        size = offer.workspace_size if offer else sizes[solver.id]
    else:
        reason = static_rejection(problem, solver, setup) or _why_not_listed(query, problem, solver)
        applicable, size = False, amds[1] if amds else None

    wrong, results = known_wrong(solver, problem, setup.arch, query.release) if applicable or amds else None, Results()
    if applicable and (verdict := query.failed_checks[problem].get(solver.id)):
        wrong = wrong or verdict.objection
        results.verification = Verification(solver.name, verdict.outcome, None, f"It is {verdict.objection}.")

    solution = new_solution(
        solver,
        problem,
        setup,
        query.options.target,
        algorithm=ALGORITHMS.get(offer.algorithm, "unknown") if offer else solver.algorithm,
        applicable=None if reason == _UNKNOWN else applicable,
        reason=reason,
        workspace_size=size,
        known_wrong=wrong,
        in_build=solver.needs not in setup.missing and (applicable or solver.id in query.installation.registered),
        listed_time=Time() if time_ms is None else Time(time_ms, source),
        recorded_ms=amds[0] if amds else None,
        results=results,
    )
    objection = solution.objection(query.options.workspace_limit) if applicable else None
    return replace(solution, reason=objection) if objection else solution


def new_solution(solver: Solver, problem: Problem, setup: Setup, target: str | None, **known: Any) -> Solution:
    """Builds a Solution that remembers which library answered, so that it is compiled and run in the same one."""
    return Solution._of(
        solver, problem, setup.missing, target=target, library=setup.library, virtual=setup.virtual, **known
    )


def lacks_component(solver: Solver, setup: Setup) -> bool:
    """Whether the build lacks a component that the solver needs to say if it applies. Assembly solvers can say."""
    return solver.needs in setup.missing and solver.needs != "assembly"


def static_rejection(problem: Problem, solver: Solver, setup: Setup) -> str | None:
    """Returns a reason to reject the solver that needs no answer from MIOpen, or None."""
    if not solver.is_for(problem.plain.direction):
        return "wrong direction"
    if lacks_component(solver, setup):
        return f"absent from this build: it has no {PARTS[solver.needs]}"
    return None


def _why_not_listed(query: Query, problem: Problem, solver: Solver) -> str:
    if solver.id not in query.installation.registered:
        return "absent from this build: this version of MIOpen does not have it"
    if solver.switch:
        return f"switched off by {solver.switch}"
    return "not applicable" if query.applicable[problem] is not None and solver.name_confirmed else _UNKNOWN


def _entry(record: Record, solver: Solver) -> tuple[float, int] | None:
    return record.get(solver.newer_name) or record.get(solver.name)
