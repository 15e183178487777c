"""Decides which solvers the user's ROCm may run, from the loaded MIOpen and from what a target's release adds."""

from pymiopen._core.descriptors.problem import Problem
from pymiopen._explorer.listing.describing import lacks_component
from pymiopen._explorer.listing.estimates import estimated_workspace
from pymiopen._explorer.listing.query import Query
from pymiopen._explorer.listing.support import TABLE_SOLVERS, has_ck, supported
from pymiopen._ops.solvers.table import Solver, find_solver, solver_named


def is_built(query: Query, solver: Solver) -> bool:
    """Whether the user's ROCm has the kernels of a solver that applies."""
    return query.setup.virtual or solver.needs not in query.setup.missing


def may_run_recorded(query: Query, problem: Problem, solver: Solver) -> bool:
    """Whether the user's ROCm may run a solver that a record names."""
    if solver.id in query.workspace_sizes(problem):
        return is_built(query, solver)
    return _cannot_be_asked(query, problem, solver) or solver in added_by_the_release(query, problem)


def is_in_the_release(query: Query, solver: Solver) -> bool:
    return solver.name not in TABLE_SOLVERS or solver.name in supported(query.setup.arch, query.options.rocm)


def applying(query: Query, problem: Problem) -> dict[Solver, int]:
    """Returns the solvers that apply on the user's ROCm with their workspace sizes, first those that a release adds."""
    here = {find_solver(solver): size or 0 for solver, size in query.workspace_sizes(problem).items()}
    return added_by_the_release(query, problem) | {each: size for each, size in here.items() if is_built(query, each)}


def added_by_the_release(query: Query, problem: Problem) -> dict[Solver, int]:
    """Returns the solvers that apply on a target's release but not in the loaded MIOpen, with their workspace sizes."""
    plain, here, added = problem.plain, query.workspace_sizes(problem), {}
    for name, supports in supported(query.setup.arch, query.options.rocm).items():
        solver = solver_named(name)
        if solver.id not in here and solver.is_for(plain.direction) and _may_differ_from_here(query, problem, solver):
            for support in (support for support in supports if support.applies(plain)):
                added[solver] = support.workspace(plain) if support.workspace else estimated_workspace(problem, solver)
    return added


def only_the_forecast_knows(query: Query, problem: Problem, name: str) -> bool:
    """Whether neither the loaded MIOpen nor the table of releases can say if the named solver applies."""
    return name not in TABLE_SOLVERS and _cannot_be_asked(query, problem, solver_named(name))


def loaded_order_holds(query: Query) -> bool:
    """Whether the loaded MIOpen's order of solvers holds on the target. It does not if only the target has CK."""
    setup = query.setup
    return not (setup.virtual and not setup.has_ck and has_ck(setup.arch, query.options.rocm))


def _may_differ_from_here(query: Query, problem: Problem, solver: Solver) -> bool:
    """Whether a target's ROCm could run a solver that the loaded MIOpen does not list."""
    return query.setup.virtual and not problem.deterministic and not solver.switch


def _cannot_be_asked(query: Query, problem: Problem, solver: Solver) -> bool:
    """Whether a target's ROCm may have a solver about which Debian's MIOpen cannot say."""
    if not _may_differ_from_here(query, problem, solver):
        return False
    unknown = query.applicable[problem] is None or not solver.name_confirmed
    return unknown or solver.id not in query.installation.registered or lacks_component(solver, query.setup)
