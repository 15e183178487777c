"""Timing a problem's solvers in a worker, when no record says which is the fastest."""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pymiopen._bounded import Bounded
from pymiopen.errors import Error, WorkerError
from pymiopen.native.build import user_db_folder
from pymiopen.native.library import load, lock
from pymiopen.ops.conv.ranking import Ranking
from pymiopen.workers import local
from pymiopen.workers.process import WorkerKilledError

SECONDS = 120.0


@dataclass(frozen=True)
class Measured:
    timings: Mapping[int, float] = field(default_factory=dict)  # milliseconds by solver
    failure: str = ""


# For where the find-db cannot be written.
_known: Bounded[tuple[str, int], Measured] = Bounded(4096)


def may_measure() -> bool:
    return os.environ.get("MIOPEN_FIND_MODE", "").strip().upper() not in ("FAST", "2")


def measure_if_unknown(ranking: Ranking) -> Measured:
    """Never raises for a search that fails: MIOpen's own order then stands."""
    if not may_measure() or ranking.problem.deterministic or ranking.believed:
        return Measured()
    key = (ranking.problem.plain.db_key, ranking.device)
    if known := _known.get(key):
        return known
    contenders = _contenders(ranking)
    if len(contenders) < 2:
        return Measured()
    measured = _attempt(ranking, contenders)
    with lock:
        return _known.remember(key, measured)


def tune(ranking: Ranking, seconds: float) -> Measured:
    """Times every solver that may run; the naive one only if it is alone."""
    solvers = [solver.id for solver in ranking.solvers()]
    contenders = _contenders(ranking) if len(solvers) > 1 else solvers
    return Measured(local.find_among(contenders, ranking.problem, ranking.device, seconds) if contenders else {})


def _contenders(ranking: Ranking) -> list[int]:
    return [each.id for each in ranking.candidates() if not each.solver.naive and each.objection(None) is None]


def _attempt(ranking: Ranking, contenders: list[int]) -> Measured:
    problem, note = ranking.problem, _note_of_failure(ranking)
    with contextlib.suppress(OSError):
        return Measured(failure=note.read_text())
    # MIOpen's usual search takes the solvers that it offers, whose kernels are ready-made, and cannot leave one out.
    offered = [solver for solver, _ in ranking.offered]
    usual = any(solver in contenders for solver in offered) and not any(map(ranking.too_large_for, offered))
    try:
        if usual:
            return Measured(local.find(problem, ranking.device, SECONDS))
        return Measured(local.find_among(contenders, problem, ranking.device, SECONDS))
    except WorkerKilledError as error:
        return Measured(failure=str(error))
    except WorkerError as error:  # it hung or crashed, and would again
        failure = f"{error} tune() tries again."
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(failure)
        return Measured(failure=failure)
    except Error as error:  # such as too little memory
        return Measured(failure=str(error))


def _note_of_failure(ranking: Ranking) -> Path:
    identity = repr((load().version, ranking.arch, ranking.problem.plain.db_key))
    return user_db_folder() / "pymiopen-unmeasured" / hashlib.sha256(identity.encode()).hexdigest()
