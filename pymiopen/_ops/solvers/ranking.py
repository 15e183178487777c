"""Ranking: a problem's solutions on this process's own MIOpen, best first, for a plan to choose from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from pymiopen._core.bounded import BoundedCache
from pymiopen._core.descriptors.directions import DIRECTIONS
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import INT_MAX
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.formats.find_db import Record, read_record, read_unchanging_record
from pymiopen._core.log import DEBUG, timed
from pymiopen._gpu.device.runtime import DeviceGuard, device_info
from pymiopen._gpu.native.build import missing_parts, system_find_db, user_db_folder, user_find_dbs
from pymiopen._gpu.native.convolution import NativeConvolution, OfferedSolution, is_convolution_solver
from pymiopen._gpu.native.library import load, lock
from pymiopen._gpu.runtime.handle import NativeHandle
from pymiopen._gpu.workers.config import local_config
from pymiopen._gpu.workers.errors import WorkerUnavailableError, is_crash
from pymiopen._gpu.workers.pool import shared_worker
from pymiopen._gpu.workers.process import QUERY_SECONDS
from pymiopen._ops.solvers import query_tasks, run_tasks
from pymiopen._ops.solvers.known_faults import known_wrong
from pymiopen._ops.solvers.layers import LayerResults, Measured, layer_of, size_of
from pymiopen._ops.solvers.ordering import in_order, is_order_reliable
from pymiopen._ops.solvers.releases import minimum_release
from pymiopen._ops.solvers.solution import TIMEOUT, Solution
from pymiopen._ops.solvers.table import Solver, find_solver
from pymiopen._ops.solvers.verdicts import Outcome, Verdict, Verdicts
from pymiopen.errors import Error, WorkerError


@dataclass(frozen=True)
class SolverOrder:
    """The stored result of timing a layer's solvers at one size."""

    dynamic: list[int]  # the solvers that can run the layer's other sizes with no compile, best first
    timings: dict[int, float]
    failure: str = ""  # why there are no timings


class Ranking:
    """A problem's solvers, best first. A worker is asked for more solvers only once MIOpen's offers have run out."""

    def __init__(self, context: NativeHandle, problem: Problem, parent_solver: Solver | None = None) -> None:
        """Ranks lazily. If `problem` is a piece of a larger one, `parent_solver` is a solver that applies to that."""
        self._parent_solver = parent_solver
        self.problem, self.device, self.arch = problem, context.device, device_info(context.device).arch
        self.release = minimum_release(load().version)
        self.context, self._verdicts = context, Verdicts(problem, self.device, user_db_folder())
        self.native = NativeConvolution(context.native, problem)
        self.worker_failure = ""  # why no worker could be asked, so that only MIOpen's offers are known

    @cached_property
    def offers(self) -> list[OfferedSolution]:
        """The solutions that MIOpen's GetSolution lists. With no record, the call takes several milliseconds."""
        if self.problem.deterministic:
            try:
                worker = shared_worker(local_config(self.device))
                return worker.call(QUERY_SECONDS, query_tasks.offered, [self.problem])[0]
            except WorkerUnavailableError as error:
                self.worker_failure = str(error)
        with DeviceGuard(self.device):
            return self.native.solutions()

    @cached_property
    def _records(self) -> list[Record]:
        """The problem's records, in the user's find-dbs and in AMD's."""
        key, amds = self.problem.plain.db_key, system_find_db(self.arch, device_info(self.device).units)
        records = [read_record(path, key) for path in user_find_dbs(self.arch)]
        return list(filter(None, [*records, read_unchanging_record(amds, key) if amds else {}]))

    @cached_property
    def order_is_reliable(self) -> bool:
        """Whether MIOpen's order comes from a find-db record, or from a guess that is known to be good."""
        return is_order_reliable(self.problem, self.offers, self._records)

    @property
    def is_recorded(self) -> bool:
        """Whether a find-db has a record that MIOpen uses, so that its own search would return at once."""
        return bool(self._records) and self.order_is_reliable

    @cached_property
    def _layer(self) -> LayerResults[SolverOrder]:
        return LayerResults(SolverOrder, self.device, layer_of(self.problem))

    def keep_order(self, order: SolverOrder, *, lasting: bool = True) -> None:
        self._layer.keep(*size_of(self.problem), order, lasting=lasting)

    @cached_property
    def measured(self) -> Measured[SolverOrder] | None:
        """The layer's measurement at this size or a near one, if any. A recorded or deterministic problem has none."""
        if self.problem.deterministic or self.is_recorded:
            return None
        return self._layer.nearest(*size_of(self.problem))

    @property
    def is_new_size(self) -> bool:
        """Whether the solvers are ranked by another size's measurement. Nothing is then searched or compiled."""
        return self.measured is not None and self.measured.shape != self.problem.plain.x.shape

    @cached_property
    def _applicable(self) -> list[int]:
        try:
            worker = shared_worker(local_config(self.device))
            ((sizes, _),) = worker.call(QUERY_SECONDS, query_tasks.applicable, [self.problem])
        except WorkerError as error:
            self.worker_failure = str(error)
            return []
        return list(sizes or ())

    def solvers(self, fastest: Iterable[int] = ()) -> Iterator[Solver]:
        """Yields the solvers that apply, best first. `fastest` has the ids timed at this size, fastest first."""
        seen = set()
        for solver in self._in_order(list(fastest)):
            if solver not in seen:
                seen.add(solver)
                yield find_solver(solver)

    def _in_order(self, fastest: list[int]) -> Iterator[int]:
        if self.measured and self.is_new_size and not fastest:
            dynamic = map(find_solver, self.measured.result.dynamic)
            yield from (solver.id for solver in dynamic if self._is_known_to_apply(solver, at_another_size=True))
            yield from in_order([offer.id for offer in self.offers], list, lambda: self.order_is_reliable)
        offered = list(dict.fromkeys([*fastest, *(offer.id for offer in self.offers)]))
        yield from in_order(offered, lambda: self._applicable, lambda: self.order_is_reliable)

    def applies(self, solver: Solver) -> bool:
        """Whether the solver applies to the problem. A worker is asked only if this process cannot tell."""
        seen = solver.dynamic and self._is_known_to_apply(solver, at_another_size=solver == self._parent_solver)
        return seen or solver in self.solvers()

    def _is_known_to_apply(self, solver: Solver, *, at_another_size: bool = False) -> bool:
        """Whether this process can show, with no worker, that the solver applies.

        MIOpen's workspace query tests applicability only for solvers that may need workspace. For other solvers this
        looks in MIOpen's offers, which can take milliseconds. A GEMM solver that needs no workspace is for 1x1 filters,
        so it applies if it is known to apply `at_another_size`.
        """
        if solver.switch or not solver.is_for(self.problem.plain.direction) or not _is_registered(solver.id):
            return False
        with DeviceGuard(self.device):
            size = self.native.known_workspace_size(solver.id)
            if size is None:
                return False
            if size or _query_tests_applicability(self.context, solver):
                return True
        if at_another_size and solver.algorithm == "GEMM" and self.problem.largest_tensor <= INT_MAX:
            return True
        return solver.id in (offer.id for offer in self.offers)

    def solutions(self) -> Iterator[Solution]:
        return map(self.solution, self.solvers())

    def solution(self, solver: Solver) -> Solution:
        """Returns an applicable solver's Solution. MIOpen is asked nothing about a solver known to be wrong."""
        verdict = self.verdict(solver.id)
        wrong = known_wrong(solver, self.problem, self.arch, self.release) or (verdict.objection if verdict else None)
        with DeviceGuard(self.device):
            size = None if wrong else self.native.known_workspace_size(solver.id)
        missing = missing_parts(self.arch)
        return Solution._of(solver, self.problem, missing, applicable=True, workspace_size=size, known_wrong=wrong)

    def compile(self, solver: Solver) -> str | None:
        """Compiles a solver in this process, or returns why that is unsafe. Raises MIOpenError if MIOpen fails."""
        if objection := self._try_compiling_in_a_worker(solver):
            return objection
        tuning = self._tuning(solver.id)
        with timed(DEBUG, "Compiling %s for %s", solver.name, self.problem), DeviceGuard(self.device):
            self.native.compile(solver.id)
        with lock:
            self.context.compiled_with.remember((self.problem.plain.db_key, solver.id), tuning)
        return None

    def _try_compiling_in_a_worker(self, solver: Solver) -> str | None:
        """Compiles a non-dynamic solver in a worker, which fills MIOpen's kernel cache. Returns any objection.

        MIOpen's own search never compiles such solvers, so they have met few shapes, and some crash.
        """
        if solver.dynamic or (self.measured and solver.id in self.measured.result.dynamic) or self.verdict(solver.id):
            return None
        worker = shared_worker(local_config(self.device))
        try:
            run_tasks.prepare(worker, QUERY_SECONDS, run_tasks.start)
            worker.call(TIMEOUT, run_tasks.compile_solver, self.problem, solver)
        except WorkerUnavailableError as error:
            offered = solver.id in (offer.id for offer in self.offers)
            return None if offered else f"it must first be compiled in a worker. {error}"
        except Error as error:
            if is_crash(error):
                return self.keep_verdict(solver.id, "crashed", f"it was being compiled. {error}").objection
            if isinstance(error, WorkerError):
                return f"it does not compile. {error}"
            raise
        return None

    def _tuning(self, solver: int) -> object:
        return self.context.compiled_with.get((self.problem.plain.db_key, solver)) or self._verdicts.tuning(solver)

    def verdict(self, solver: int) -> Verdict | None:
        """Returns the stored verdict on the solver for this problem and GPU; None if it has not been checked."""
        return self._verdicts.get(solver, self._tuning(solver))

    def was_right_where_measured(self, solver: int) -> bool:
        """Whether this is a new size, and the solver has passed its check at the size that was measured."""
        if not (self.measured and self.is_new_size):
            return False
        shape = self.measured.shape
        if (key := (self.device, layer_of(self.problem), shape, solver)) not in _right_where_measured:
            verdicts = Verdicts(self.problem.plain.replace(x_shape=shape), self.device, user_db_folder())
            if verdicts.get(solver, verdicts.tuning(solver)) == Verdict("right"):
                _right_where_measured.remember(key, None)
        return key in _right_where_measured

    def keep_verdict(self, solver: int, outcome: Outcome, evidence: str = "") -> Verdict:
        return self._verdicts.keep(solver, self._tuning(solver), outcome, evidence)


_is_registered = cache(is_convolution_solver)
_right_where_measured: BoundedCache[object, None] = BoundedCache(4096)
_tests_applicability: dict[int, bool] = {}


def _query_tests_applicability(context: NativeHandle, solver: Solver) -> bool:
    """Whether MIOpen's workspace query tests that this solver applies. Probes it with a direction that it lacks."""
    if solver.id not in _tests_applicability:
        wrong = [direction for direction in DIRECTIONS if not solver.is_for(direction)]
        probes = [Problem(TensorSpec((1, 2, 4, 4)), TensorSpec((2, 2, 3, 3)), direction=each) for each in wrong[:1]]
        sizes = [NativeConvolution(context.native, probe).known_workspace_size(solver.id) for probe in probes]
        _tests_applicability[solver.id] = sizes == [None]
    return _tests_applicability[solver.id]
