"""The solvers that apply to a problem, best first, as far as that can be told without compiling any."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from pymiopen.device.runtime import Current, device_info
from pymiopen.errors import MIOpenError
from pymiopen.formats.find_db import read_record
from pymiopen.native.build import missing_parts, system_find_db, user_find_dbs
from pymiopen.native.convolution import NativeConvolution
from pymiopen.runtime.handle import Context
from pymiopen.spec.known_faults import faults_of, known_wrong
from pymiopen.spec.picking import Candidate, in_order, well_founded
from pymiopen.spec.problem import Problem
from pymiopen.spec.solvers import Solver, find_solver
from pymiopen.workers import local


class Ranking:
    def __init__(self, context: Context, problem: Problem) -> None:
        self.problem, self.device, self.arch = problem, context.device, device_info(context.device).arch
        self.native = NativeConvolution(context.native, problem)
        if problem.deterministic:  # the user's records change with every measurement, and the solver with them
            self.offered = local.offered_unmeasured(problem, self.device)
        else:
            with Current(self.device):
                self.offered = [(each.id, each.time) for each in self.native.solutions()]

    @cached_property
    def believed(self) -> bool:
        """Whether MIOpen's order is well founded, as on the user's find-db or on AMD's."""
        databases = [*user_find_dbs(self.arch), system_find_db(self.arch, device_info(self.device).units)]
        return well_founded(
            self.problem, self.offered, (read_record(path, self.problem.plain.db_key) for path in databases if path)
        )

    @cached_property
    def _applicable(self) -> list[int]:
        return local.applicable_solvers(self.problem, self.device) or []

    def solvers(self, measured: Iterable[int] = ()) -> Iterator[Solver]:
        """`measured` are the fastest of a search just made, in order."""
        offered = list(dict.fromkeys([*measured, *(solver for solver, _ in self.offered)]))
        return map(find_solver, in_order(offered, lambda: self._applicable, lambda: self.believed))

    def candidates(self) -> Iterator[Candidate]:
        for solver in self.solvers():
            candidate = Candidate(id=solver.id, name=solver.name, algorithm=solver.algorithm)
            candidate.known_wrong = known_wrong(solver.id, self.problem, self.arch)
            candidate.in_build = solver.needs not in missing_parts()
            try:
                with Current(self.device):
                    candidate.workspace_size = 0 if candidate.known_wrong else self.native.workspace_size(solver.id)
            except MIOpenError:
                candidate.workspace_size = None
            yield candidate

    def too_large_for(self, solver: int) -> bool:
        return any(fault.by_size for fault in faults_of(solver, self.problem, self.arch))
