"""Ranking: a problem's solutions on this process's own MIOpen, best first, for a plan to choose from."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from pymiopen.descriptors.problem import Problem
from pymiopen.device.runtime import Current, device_info
from pymiopen.formats.find_db import read_record
from pymiopen.native.build import missing_parts, system_find_db, user_db_folder, user_find_dbs
from pymiopen.native.convolution import NativeConvolution, Offer
from pymiopen.runtime.handle import Context
from pymiopen.solvers import query_tasks
from pymiopen.solvers.known_faults import known_wrong
from pymiopen.solvers.ordering import in_order, is_well_founded
from pymiopen.solvers.solution import Solution
from pymiopen.solvers.table import Solver, find_solver
from pymiopen.solvers.verdicts import Outcome, Verdict, Verdicts
from pymiopen.workers.place import local_place
from pymiopen.workers.pool import shared_worker
from pymiopen.workers.process import QUERY_SECONDS


class Ranking:
    """It asks a worker for the solvers that MIOpen does not offer only when those that it offers have run out."""

    def __init__(self, context: Context, problem: Problem) -> None:
        self.problem, self.device, self.arch = problem, context.device, device_info(context.device).arch
        self.context, self._verdicts = context, Verdicts(problem, self.device, user_db_folder())
        self.native = NativeConvolution(context.native, problem)

    @cached_property
    def offers(self) -> list[Offer]:
        """What MIOpen's GetSolution gives. With no record, that takes several milliseconds."""
        if self.problem.deterministic:
            return shared_worker(local_place(self.device)).call(QUERY_SECONDS, query_tasks.offered, [self.problem])[0]
        with Current(self.device):
            return self.native.solutions()

    @cached_property
    def well_founded(self) -> bool:
        """Whether MIOpen's order rests on a record, in the user's find-db or in AMD's."""
        databases = [*user_find_dbs(self.arch), system_find_db(self.arch, device_info(self.device).units)]
        records = (read_record(path, self.problem.plain.db_key) for path in databases if path)
        return is_well_founded(self.problem, self.offers, records)

    @cached_property
    def _applicable(self) -> list[int]:
        worker = shared_worker(local_place(self.device))
        ((sizes, _),) = worker.call(QUERY_SECONDS, query_tasks.applicable, [self.problem])
        return list(sizes or ())

    def solvers(self, measured: Iterable[int] = ()) -> Iterator[Solver]:
        """Those that apply, best first. `measured` are the fastest of a search just made, in order."""
        offered = list(dict.fromkeys([*measured, *(offer.id for offer in self.offers)]))
        return map(find_solver, in_order(offered, lambda: self._applicable, lambda: self.well_founded))

    def solutions(self) -> Iterator[Solution]:
        return map(self.solution, self.solvers())

    def unordered(self) -> list[Solution]:
        """The solutions that apply, without the cost of their order; none if MIOpen would not say."""
        return [self.solution(find_solver(solver)) for solver in self._applicable]

    def solution(self, solver: Solver) -> Solution:
        """The Solution of a solver that applies. MIOpen is asked nothing about one that is known to be wrong."""
        verdict = self.verdict(solver.id)
        wrong = known_wrong(solver, self.problem, self.arch) or (verdict.objection if verdict else None)
        with Current(self.device):
            size = None if wrong else self.native.known_workspace_size(solver.id)
        return Solution(
            problem=self.problem,
            id=solver.id,
            name=solver.name,
            algorithm=solver.algorithm,
            applicable=True,
            workspace_size=size,
            known_wrong=wrong,
            in_build=solver.needs not in missing_parts(self.arch),
        )

    def compile(self, solver: int) -> None:
        tuning = self._tuning(solver)
        with Current(self.device):
            self.native.compile(solver)
        self.context.compiled_with[self.problem.plain, solver] = tuning

    def _tuning(self, solver: int) -> object:
        return self.context.compiled_with.get((self.problem.plain, solver)) or self._verdicts.tuning(solver)

    def verdict(self, solver: int) -> Verdict | None:
        """What is known of the solver on this GPU; None if it has not been checked."""
        return self._verdicts.get(solver, self._tuning(solver))

    def keep_verdict(self, solver: int, outcome: Outcome, evidence: str = "") -> Verdict:
        return self._verdicts.keep(solver, self._tuning(solver), outcome, evidence)
