"""Workers on this process's own MIOpen and GPU."""

from functools import cache

from pymiopen.native.build import missing_parts, user_db_folder
from pymiopen.native.library import load
from pymiopen.spec.problem import Problem
from pymiopen.workers.process import Place, Worker

QUERY_SECONDS = 120


def local_place() -> Place:
    """Listing depends on the find-db being read, whatever the user's own setting."""
    return Place(variables={"PYMIOPEN_LIBRARY": str(load().path), "MIOPEN_DEBUG_DISABLE_FIND_DB": None})


@cache
def _prover(device: int) -> Worker:
    return Worker(local_place())


def applicable_solvers(problem: Problem, device: int) -> list[int] | None:
    """Every id that applies to this problem on this device; None if this MIOpen will not say."""
    task = "pymiopen.workers.applicability:list_applicable"
    found: list[int] | None = _prover(device).call(task, QUERY_SECONDS, device=device, problem=problem.to_dict())
    return found


def find(problem: Problem, device: int) -> dict[int, float]:
    """Milliseconds by solver, from a Find 2.0 that writes to the user's find-db.

    Its key omits the deterministic flag, so the narrower result for such a problem is not kept.
    """
    place = local_place()
    if not problem.deterministic:
        place = place.but(MIOPEN_USER_DB_PATH=str(user_db_folder().absolute()))
    if "assembly" in missing_parts():  # one missing source file would fail the whole search
        place = place.but(MIOPEN_DEBUG_GCN_ASM_KERNELS="0")
    with Worker(place) as worker:
        return dict(worker.call("pymiopen.workers.applicability:find", None, device=device, problem=problem.to_dict()))
