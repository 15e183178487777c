"""Which solvers the user's ROCm may run: by the MIOpen at hand and, for a target, by what its release adds."""

from collections.abc import Sequence

from pymiopen.descriptors.problem import Problem
from pymiopen.solvers import releases
from pymiopen.solvers.describing import lacks_its_part
from pymiopen.solvers.estimates import Estimator
from pymiopen.solvers.query import Query
from pymiopen.solvers.table import Solver, find_solver, solver_named


def is_built(query: Query, solver: Solver) -> bool:
    """Whether the user's ROCm has the kernels of a solver that applies."""
    setup = query.installation.setup
    return setup.virtual or solver.needs not in setup.missing


def record_holds(query: Query, problem: Problem, solver: Solver) -> bool:
    """Whether the user's ROCm may run a solver that a record has."""
    if solver.id in query.workspace_sizes(problem):
        return is_built(query, solver)
    return _cannot_be_asked(query, problem, solver) or _the_release_adds(query, problem, solver)


def is_in_the_release(query: Query, solver: Solver) -> bool:
    supported = releases.supported(query.installation.setup.arch, query.options.rocm)
    return solver.name not in releases.LISTED or solver.name in supported


def candidates(query: Query, problem: Problem, estimator: Estimator, likely: Sequence[str]) -> list[str]:
    """The solvers that may run: the forecast's likeliest, those that the release adds, and then the others."""
    setup, plain = query.installation.setup, problem.plain
    here = [solver for solver in map(find_solver, query.workspace_sizes(problem)) if is_built(query, solver)]
    listed = map(solver_named, releases.supported(setup.arch, query.options.rocm))
    added = [
        solver.name for solver in listed if solver.is_for(plain.direction) and _the_release_adds(query, problem, solver)
    ]

    def may_run(name: str) -> bool:
        unlisted = name not in releases.LISTED and not estimator.carried_from
        solver = solver_named(name)
        return name in added or solver in here or (unlisted and _cannot_be_asked(query, problem, solver))

    # MIOpen's usual search leaves out the solvers that must be compiled for each problem, unless its records have them.
    recorded = estimator.forecast.solvers
    searched = [solver.name for solver in here if solver.name in recorded or solver.naive or "Wino" in solver.name]
    return [*filter(may_run, likely), *added, *searched]


def order_here_holds(query: Query) -> bool:
    """False where CK would compete, and cannot be asked."""
    setup = query.installation.setup
    return not (setup.virtual and not setup.has_ck and releases.has_ck(setup.arch, query.options.rocm))


def _may_differ_from_here(query: Query, problem: Problem, solver: Solver) -> bool:
    """Whether a target's ROCm could run a solver that the MIOpen at hand does not list."""
    return query.installation.setup.virtual and not problem.deterministic and not solver.switch


def _the_release_adds(query: Query, problem: Problem, solver: Solver) -> bool:
    supports = releases.supported(query.installation.setup.arch, query.options.rocm).get(solver.name, [])
    return _may_differ_from_here(query, problem, solver) and any(support.applies(problem.plain) for support in supports)


def _cannot_be_asked(query: Query, problem: Problem, solver: Solver) -> bool:
    """Whether a target's ROCm may have a solver about which Debian's MIOpen cannot say."""
    setup = query.installation.setup
    if not _may_differ_from_here(query, problem, solver):
        return False
    unknown = query.applicable[problem] is None or not solver.name_confirmed
    return unknown or solver.id not in query.installation.registered or lacks_its_part(solver, setup)
