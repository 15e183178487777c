"""Stores whether each solver was right, wrong or crashed on a problem on this GPU, for other processes too.

A verdict's key has all that it depends on: the libraries and the GPU, the check's source, the problem, and the solver
with its tuned parameters and its workarounds.
"""

import os
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.formats.find_db import read_entries
from pymiopen._gpu.device.runtime import device_info
from pymiopen._gpu.native.library import load
from pymiopen._ops.solvers import store
from pymiopen._ops.solvers.known_faults import workarounds_of
from pymiopen._ops.solvers.releases import minimum_release
from pymiopen._ops.solvers.store import digest
from pymiopen._ops.solvers.table import find_solver

_CHECK = ("_ops/solvers/check.py", "_gpu/kernels/solver_check.hip")

Outcome = Literal["right", "wrong", "crashed"]


class Verdict(NamedTuple):
    outcome: Outcome
    detail: str = ""

    @property
    def objection(self) -> str | None:
        """Why the solver must not run; None if it may."""
        if self.outcome == "right":
            return None
        return f"known to {'be wrong' if self.outcome == 'wrong' else 'crash'} {self.detail}"


@cache
def _check_digest() -> str:
    return digest([(Path(__file__).parents[2] / name).read_bytes() for name in _CHECK])


class Verdicts:
    """The verdicts on one problem's solvers. `user_db` is the folder with the user's tuned parameters."""

    def __init__(self, problem: Problem, device: int, user_db: Path) -> None:
        self._plain, self._gpu, self._user_db = problem.plain, device_info(device), user_db
        facts = (self._plain.db_key, self._plain.layout, problem.deterministic)
        self._topic = digest(store.identity(device), _check_digest(), facts)

    def failed(self) -> dict[int, Verdict]:
        """Returns the verdicts that rule a solver out, by the solver's id."""
        judged = {int(name.partition("-")[0]) for name in store.shared().read(self._topic)}
        verdicts = {solver: self.get(solver, self.tuning(solver)) for solver in judged}
        return {solver: verdict for solver, verdict in verdicts.items() if verdict and verdict.objection}

    def tuning(self, solver: int) -> object:
        """Reads the user's tuned parameters for a solver. Older releases' SQLite files count by size and time."""
        try:
            names = [name for name in os.listdir(self._user_db) if name.startswith(self._gpu.arch) and ".udb" in name]  # noqa: PTH208
        except OSError:
            names = []
        files, own = [self._user_db / name for name in sorted(names)], find_solver(solver).names
        records = [read_entries(path, self._plain.perf_key) for path in files if path.name.endswith(".udb.txt")]
        entries = [entry for record in records for entry in record.split(";") if entry.partition(":")[0] in own]
        return entries, store.stamps([path for path in files if path.suffix == ".udb"])

    def _name(self, solver: int, tuning: object) -> str:
        workarounds = workarounds_of(find_solver(solver), self._plain, self._gpu.arch, minimum_release(load().version))
        return f"{solver}-{digest(tuning, [workaround.name for workaround in workarounds])}"

    def get(self, solver: int, tuning: object) -> Verdict | None:
        stored = store.shared().read(self._topic)
        word, _, detail = (stored.get(self._name(solver, tuning), "") if stored else "").partition("\n")
        return next((Verdict(outcome, detail) for outcome in get_args(Outcome) if word == outcome), None)

    def keep(self, solver: int, tuning: object, outcome: Outcome, evidence: str = "") -> Verdict:
        detail = f"for this problem on the {self._gpu.name}: {evidence}" if evidence else ""
        store.shared().write(self._topic, self._name(solver, tuning), f"{outcome}\n{detail}")
        return Verdict(outcome, detail)

    def forget_crash(self, solver: int) -> None:
        """Drops the verdict on a solver that has since run well, as a crash may have had another cause."""
        tuning = self.tuning(solver)
        verdict = self.get(solver, tuning)
        if verdict and verdict.outcome == "crashed":
            store.shared().delete(self._topic, self._name(solver, tuning))
