"""When a plan has its solvers timed: on first use if no record says which is the fastest, or when asked to tune."""

import contextlib
import hashlib
import os
from pathlib import Path

from cachetools import LRUCache

from pymiopen.errors import Error, WorkerError
from pymiopen.native.build import missing_parts, user_db_folder
from pymiopen.native.library import load, lock
from pymiopen.solvers.known_faults import is_too_large
from pymiopen.solvers.ranking import Ranking
from pymiopen.solvers.results import Search
from pymiopen.solvers.table import Solver, find_solver
from pymiopen.workers.errors import WorkerUnavailableError
from pymiopen.workers.place import local_place

SECONDS = 120.0


_measured: LRUCache[tuple[str, int], Search] = LRUCache(4096)  # for where the find-db cannot be written


def may_measure() -> bool:
    return os.environ.get("MIOPEN_FIND_MODE", "").strip().upper() not in ("FAST", "2")


def measure_if_unknown(ranking: Ranking) -> Search:
    """Searches if MIOpen's order rests on no record. If the search fails, that order stands."""
    if not may_measure() or ranking.problem.deterministic or ranking.well_founded:
        return Search()
    key = (ranking.problem.plain.db_key, ranking.device)
    with lock:
        if key in _measured:
            return _measured[key]
    contenders = _contenders(ranking)
    if len(contenders) < 2:
        return Search()
    measured = _attempt(ranking, contenders)
    with lock:
        _measured[key] = measured
    return measured


def tune(ranking: Ranking, seconds: float) -> Search:
    """Times every solver that may run; the naive one only if it is alone."""
    solvers = list(ranking.solvers())
    contenders = _contenders(ranking) if len(solvers) > 1 else solvers
    return _search(ranking, contenders, seconds, usual=False) if contenders else Search()


def _contenders(ranking: Ranking) -> list[Solver]:
    return [solution.solver for solution in ranking.solutions() if solution.usable and not solution.naive]


def _attempt(ranking: Ranking, contenders: list[Solver]) -> Search:
    note = _note_of_failure(ranking)
    with contextlib.suppress(OSError):
        return Search(failure=note.read_text())
    # MIOpen's usual search takes the solvers that it offers, whose kernels are ready-made, and cannot leave one out.
    offered = [find_solver(offer.id) for offer in ranking.offers]
    unsafe = any(
        is_too_large(ranking.problem, solver, ranking.arch) or _has_failed(ranking, solver) for solver in offered
    )
    usual = any(solver in contenders for solver in offered) and not unsafe
    try:
        return _search(ranking, contenders, SECONDS, usual=usual)
    except WorkerUnavailableError as error:
        return Search(failure=str(error))
    except WorkerError as error:  # it hung or crashed, and would again
        failure = f"{error} tune() tries again."
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(failure)
        return Search(failure=failure)
    except Error as error:  # such as too little memory
        return Search(failure=str(error))


def _has_failed(ranking: Ranking, solver: Solver) -> bool:
    verdict = ranking.verdict(solver.id)
    return verdict is not None and verdict.objection is not None


def _search(ranking: Ranking, contenders: list[Solver], seconds: float, *, usual: bool) -> Search:
    """The user's find-db keeps the times, but not a deterministic problem's, which has the ordinary one's key."""
    from pymiopen.solvers.runner import SolverRunner  # only now, as most plans search nothing

    place = searching = local_place(ranking.device)
    if not ranking.problem.deterministic:
        searching = place.writing_the_users_db()
    if "assembly" in missing_parts(ranking.arch):  # one missing source file would fail the whole search
        searching = searching.with_variables(MIOPEN_DEBUG_GCN_ASM_KERNELS="0")
    with SolverRunner(place, ranking.problem, seconds) as runner:
        found = runner.search(searching, contenders, seconds, usual=usual)
    for solver, crash in found.crashes.items():
        ranking.keep_verdict(solver, "crashed", crash)
    return found


def _note_of_failure(ranking: Ranking) -> Path:
    identity = repr((load().version, ranking.arch, ranking.problem.plain.db_key))
    return user_db_folder() / "pymiopen-unmeasured" / hashlib.sha256(identity.encode()).hexdigest()
