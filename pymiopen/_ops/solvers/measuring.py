"""Times a plan's solvers in a worker: at a layer's first use if no find-db ranks them, and for tune()."""

from pymiopen._core.log import INFO, timed
from pymiopen._gpu.native.build import find_mode, missing_parts
from pymiopen._gpu.workers.config import local_config
from pymiopen._gpu.workers.errors import WorkerUnavailableError
from pymiopen._ops.solvers.find_modes import FAST, find_mode_named
from pymiopen._ops.solvers.ranking import Ranking, SolverOrder
from pymiopen._ops.solvers.results import Search
from pymiopen._ops.solvers.table import Solver, find_solver
from pymiopen.errors import Error, WorkerError

SECONDS = 120.0
FEWEST_CONTENDERS = 2  # with fewer usable solvers, a search has nothing to decide


def may_measure() -> bool:
    return find_mode_named(find_mode()) != FAST


def measure_if_unknown(ranking: Ranking) -> Search:
    """Searches unless a record or a stored measurement ranks the solvers. On failure, MIOpen's order is kept."""
    if ranking.is_new_size:
        return Search()
    if ranking.measured:
        return Search(ranking.measured.result.timings, failure=ranking.measured.result.failure)
    if not may_measure() or ranking.problem.deterministic or ranking.order_is_reliable:
        return Search()
    contenders = _contenders(ranking)
    if ranking.worker_failure:
        return Search(failure=ranking.worker_failure)
    lasting = True
    try:
        found = _first_search(ranking, contenders) if len(contenders) >= FEWEST_CONTENDERS else Search()
    except WorkerUnavailableError as error:
        return Search(failure=str(error))
    except WorkerError as error:  # it hung or crashed, and would again
        found = Search(failure=f"{error} tune() tries again.")
    except Error as error:  # such as too little memory, which may not recur in another process
        found, lasting = Search(failure=str(error)), False
    ranking.keep_order(_order(contenders, found), lasting=lasting)
    return found


def record(ranking: Ranking) -> None:
    """Has MIOpen put the problem in the user's find-db, if it is in none, so that PyTorch need not search."""
    if may_measure() and not ranking.is_recorded and (contenders := _contenders(ranking)):
        _first_search(ranking, contenders)


def tune(ranking: Ranking, seconds: float) -> Search:
    """Times every usable solver, and stores their order. The naive solver is timed only if no other applies."""
    solvers = list(ranking.solvers())
    if ranking.worker_failure:
        raise WorkerUnavailableError(ranking.worker_failure)
    contenders = _contenders(ranking) if len(solvers) > 1 else solvers
    found = _search(ranking, contenders, seconds, usual=False, tuning=True) if contenders else Search()
    if not ranking.problem.deterministic:
        ranking.keep_order(_order(contenders, found))
    return found


def _contenders(ranking: Ranking) -> list[Solver]:
    return [solution.solver for solution in ranking.solutions() if solution.usable and not solution.naive]


def _order(contenders: list[Solver], found: Search) -> SolverOrder:
    timed = map(find_solver, sorted(found.timings, key=found.timings.__getitem__))
    ranked = [solver for solver in dict.fromkeys([*timed, *contenders]) if solver.id not in found.crashes]
    dynamic = [solver.id for solver in ranked if solver.dynamic or (found.dynamic_only and solver.id in found.timings)]
    return SolverOrder(dynamic, found.timings, found.failure[:1000])


def _first_search(ranking: Ranking, contenders: list[Solver]) -> Search:
    """Runs MIOpen's usual search, which cannot leave a solver out, only if every dynamic solver is safe.

    Otherwise it searches just the contenders: the dynamic ones, if there are any.
    """
    dynamic = [solver for solver in contenders if solver.dynamic]
    unsafe = any(solution.known_wrong and solution.solver.dynamic for solution in ranking.solutions())
    if unsafe or not dynamic:
        return _search(ranking, dynamic or contenders, SECONDS, usual=False)
    return _search(ranking, contenders, SECONDS, usual=True)


def _search(ranking: Ranking, contenders: list[Solver], seconds: float, *, usual: bool, tuning: bool = False) -> Search:
    """Times the contenders in a worker, and stores a verdict for each that crashes."""
    from pymiopen._ops.solvers.runner import SolverRunner  # imported late, as most plans search nothing

    config = searching = local_config(ranking.device)
    if not ranking.problem.deterministic:  # a deterministic problem's record would have the ordinary one's key
        searching = config.writing_the_users_db()
    if "assembly" in missing_parts(ranking.arch):  # one missing source file would fail the whole search
        searching = searching.with_variables(MIOPEN_DEBUG_GCN_ASM_KERNELS="0")
    why = "to tune it" if tuning else "as no record has its fastest solver"
    with timed(INFO, "Searching for %s, %s", ranking.problem, why) as step:
        with SolverRunner(config, ranking.problem, seconds) as runner:
            found = runner.search(searching, contenders, seconds, usual=usual)
        step.outcome = ", ".join(f"{find_solver(solver).name} {ms:.3g} ms" for solver, ms in found.timings.items())
    for solver, crash in found.crashes.items():
        ranking.keep_verdict(solver, "crashed", crash)
    return found
