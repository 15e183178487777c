"""SolverLauncher: launches a convolution, and falls back to the next solver if one cannot run or is wrong."""

import contextlib
import sys
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from pymiopen._core.descriptors.pieces import Split, split_for_launch
from pymiopen._core.descriptors.sizes import exact_bytes
from pymiopen._core.log import DEBUG, INFO, log, timed
from pymiopen._gpu.device.array import DeviceArray, new_array
from pymiopen._gpu.device.runtime import compute_units
from pymiopen._gpu.device.streams import Stream
from pymiopen._gpu.device.workspace import Workspace, WorkspaceOutOfMemoryError
from pymiopen._gpu.kernels.convolution import redo
from pymiopen._gpu.native.convolution import plain_roles
from pymiopen._gpu.native.library import lock
from pymiopen._gpu.native.status import explained
from pymiopen._gpu.runtime.binding import bind, chain_launches
from pymiopen._gpu.runtime.checking import checks_are_on
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Launch, LaunchInfo
from pymiopen._ops.conv import adapting
from pymiopen._ops.conv.choosing import alternatives, choose
from pymiopen._ops.solvers import measuring
from pymiopen._ops.solvers.check import MOST_RUNS, SolverCheck, check_runs
from pymiopen._ops.solvers.known_faults import Workaround, workarounds_of
from pymiopen._ops.solvers.ranking import Ranking
from pymiopen._ops.solvers.results import Search
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import Solver, find_solver
from pymiopen.errors import (
    MIOpenError,
    NoSolverError,
    OutOfMemoryError,
    PerformanceWarning,
    SolverWarning,
    WorkspaceError,
)

# Up to this many multiply-adds, elements or workspace bytes, choice() tries the solver on scratch memory.
_TRIAL_LIMIT = 1 << 28
_warned: LRUCache[Hashable, None] = LRUCache(4096)


class _FailedCheckError(Exception):
    """A solver has failed its correctness check. The message says how."""


class SolverLauncher:
    """Chooses and launches a solver. The choice may change until one solver has launched and passed its check."""

    def __init__(self, ranking: Ranking, pinned: Solver | None, handle: Handle, limit: int | None) -> None:
        self._ranking, self._pinned, self._handle, self._limit = ranking, pinned, handle, limit
        self._problem, self.native = ranking.problem, ranking.native
        self.context = ranking.context
        self._warns_if_naive = pinned is None
        self.warmed_up: Launch | None = None
        self._select_from_search(Search() if pinned else measuring.measure_if_unknown(ranking))

    @contextlib.contextmanager
    def without_naive_warning(self) -> Iterator[None]:
        """Silences the warning about the naive solver, for launches that only check a fused kernel."""
        warns, self._warns_if_naive = self._warns_if_naive, False
        try:
            yield
        finally:
            self._warns_if_naive = warns

    def tune(self, seconds: float) -> None:
        self._select_from_search(measuring.tune(self._ranking, seconds))

    def _select_from_search(self, measured: Search) -> None:
        crashed = [self._ranking.solution(find_solver(solver)) for solver in measured.crashes]
        self._select(measured, {solution.name: str(solution.known_wrong) for solution in crashed})

    def _select(self, measured: Search, failed: dict[str, str]) -> None:
        with timed(INFO, "Choosing a solver for %s", self._problem) as step:
            choice = choose(self._ranking, self._limit, self._pinned, measured.timings, failed)
            if log.isEnabledFor(INFO):
                passed_over = "".join(f"; not {name}: {why}" for name, why in choice.passed_over.items())
                step.outcome = f"{choice.name}, {self._basis_of(choice)}{passed_over}"
        try:
            solve, workarounds = self._with_workarounds(self._ranking, choice)
        except (NoSolverError, WorkspaceError, MIOpenError) as error:
            if self._pinned:
                raise
            return self._select(measured, failed | {choice.name: f"its workaround cannot run: {error}"})
        if choice.solver.calls_rocblas:
            solve = adapting.one_stream_at_a_time(self.context, solve)
        with lock:
            self.warmed_up = None
            self._measured, self._failed, self._workarounds, self._has_launched = measured, failed, workarounds, False
            self._choice, self._solve = choice, solve  # `solve` takes the arrays of `problem.plain`

    def _basis_of(self, choice: Solution) -> str:
        if self._pinned:
            return "as it was named"
        if choice.timings:
            return "by the times of a search"
        if self._ranking.is_new_size:
            return "by the measurement of another size"
        return "by a find-db's record" if self._ranking.is_recorded else "by MIOpen's order, which rests on no record"

    def _with_workarounds(self, ranking: Ranking, choice: Solution) -> tuple[Launch, list[Workaround]]:
        problem, device = ranking.problem, self.context.device
        workarounds = workarounds_of(choice.solver, problem, ranking.arch, ranking.release)
        redoing = redo(problem.plain, compute_units(device)) if Workaround.REDO in workarounds else []
        pointers = adapting.redo_pointers(problem, device)
        if Workaround.SUM_IMAGES in workarounds:
            split: Split | None = Split(problem.plain, axis=0, length=1)
        elif Workaround.SPLIT_LAUNCH in workarounds:
            split = split_for_launch(problem.plain)
        else:
            size = choice.workspace_size or 0
            immediate = ranking.native.immediate(choice.id, size)
            return bind(immediate, *redoing, pointers=pointers, workspace_size=size), workarounds
        if split is None:
            raise NoSolverError(f"{choice.name} cannot run {problem}: no piece has fewer than 2^32 work-items.")
        launches = {}
        for part in split.problems:
            of_part = Ranking(self.context, part, choice.solver)
            launches[part], _ = self._with_workarounds(of_part, choose(of_part, self._limit, choice.solver))
        in_pieces = adapting.PiecewiseLaunch(problem, split, launches)
        return chain_launches(in_pieces, bind(*redoing, pointers=pointers)), workarounds

    def launch(self, arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        if self.warmed_up is not None:
            try:
                return self.warmed_up(arrays, stream, workspace)
            except WorkspaceOutOfMemoryError as error:
                self._on_out_of_memory(error)
        adapting.padded_unevenly(self._problem, self._first_launch)(arrays, stream, workspace)
        self.warmed_up = adapting.padded_unevenly(self._problem, self._solve)
        self._warn_of_verdicts()
        return self._warn_if_naive()

    def _first_launch(self, arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        def check_and_launch() -> None:
            self._check(arrays[2], stream, workspace)
            self._solve(arrays, stream, workspace)

        self._try_solvers_in_turn(check_and_launch)

    def _try_solvers_in_turn(self, attempt: Callable[[], None]) -> None:
        """Calls `attempt` until it succeeds, and falls back to the next solver after each failure."""
        while True:
            try:
                with explained():
                    attempt()
            except WorkspaceOutOfMemoryError as error:
                self._on_out_of_memory(error)
            except _FailedCheckError as error:
                self._pass_over(str(error))
            except MIOpenError as error:
                if self._pinned or self._has_launched:
                    raise
                self._pass_over(f"it does not launch: {error.text or error}")
            else:
                self._has_launched = True
                return

    def _check(self, out: DeviceArray | None, stream: Stream, workspace: Workspace) -> None:
        """Raises if the chosen solver is wrong. Runs the check only if checks are on and no verdict is stored."""
        choice, verdict = self._choice, self._ranking.verdict(self._choice.id)
        if verdict is None and checks_are_on():
            if choice.workspace_size:
                workspace._take(choice.workspace_size, stream)  # before the check's tensors can take its room
            runs = check_runs(self._problem.plain, choice.solver)
            if len(runs) == MOST_RUNS and self._ranking.was_right_where_measured(choice.id):
                runs.pop()  # the all-ones run tests the accumulator's type, which does not depend on the size
            with timed(DEBUG, "Checking %s, which has no verdict for %s", choice.name, self._problem) as step:
                fault = SolverCheck(self._problem, runs, self._solve, stream, workspace).find_fault(out)
                step.outcome = f"wrong: {fault}" if fault else "right"
            verdict = self._ranking.keep_verdict(choice.id, "wrong" if fault else "right", fault or "")
        if verdict and verdict.objection:
            raise _FailedCheckError(verdict.objection)

    def _pass_over(self, why: str) -> None:
        self._select(self._measured, self._failed | {self._choice.name: why})

    def _on_out_of_memory(self, error: WorkspaceOutOfMemoryError) -> None:
        """Falls back to the next solver for lack of workspace. Raises if the solver is pinned or deterministic."""
        size = self._choice.workspace_size or 0
        needs = f"needs {exact_bytes(size)} of workspace. {error}"
        if not self._pinned and not self._problem.deterministic:
            with contextlib.suppress(NoSolverError, WorkspaceError):
                return self._pass_over(f"it {needs}")
        raise WorkspaceOutOfMemoryError(
            f"{self._choice.name} {needs}\n  {alternatives(self._ranking, size, self._choice.passed_over)} "
            "Name one with solver=, or set mi.Workspace(limit=...)."
        ) from None

    def choice(self) -> Solution:
        """Returns the chosen Solution after a trial launch and check. A large problem's trial is its first call."""
        problem, stream = self._problem, self._handle.stream
        largest = max(problem.multiply_adds, problem.largest_tensor, self._choice.workspace_size or 0)
        if not self._has_launched and largest <= _TRIAL_LIMIT:
            with contextlib.suppress(OutOfMemoryError), stream.active():
                self.context.use(stream)
                self._try_solvers_in_turn(partial(self._try_on_scratch, stream))
        return self._choice

    def _try_on_scratch(self, stream: Stream) -> None:
        if checks_are_on():
            self._check(None, stream, Workspace())
        else:
            specs = map(self._problem.plain.tensor, plain_roles(self._problem))
            self._solve([new_array(spec, stream) for spec in specs], stream, Workspace())

    def info(self) -> LaunchInfo:
        choice = self.choice()
        workarounds = "; ".join(workaround.value for workaround in self._workarounds)
        notes = {"workaround": workarounds} if workarounds else {}
        notes |= {"not measured": self._measured.failure} if self._measured.failure else {}
        if self._ranking.measured and self._ranking.is_new_size and not (self._pinned or choice.timings):
            notes["measured at"] = f"x of {'x'.join(map(str, self._ranking.measured.shape))}, for the same layer"
        notes |= {f"not {name}": why for name, why in choice.passed_over.items()}
        return LaunchInfo(
            f"{choice.name} (id {choice.id})", True, choice.workspace_size or 0, solver=choice.name, notes=notes
        )

    def _warn_of_verdicts(self) -> None:
        for name in self._choice.passed_over:
            verdict = self._ranking.verdict(find_solver(name).id)
            if verdict and verdict.objection and (self._problem, name) not in _warned:
                _warned[self._problem, name] = None
                message = f"{self._choice.name} runs {self._problem} in place of {name}, which is {verdict.objection}."
                warnings.warn(message, SolverWarning, stacklevel=_caller_depth())

    def _warn_if_naive(self) -> None:
        choice, problem = self._choice, self._problem
        if not self._warns_if_naive or problem in _warned or not choice.naive:
            return
        if choice.passed_over or not (choice.timings or self._ranking.order_is_reliable):
            _warned[problem] = None
            why = "; ".join(f"{name}: {reason}" for name, reason in choice.passed_over.items())
            none = "no other is ready for a new size, and tune() compiles any" if self._ranking.is_new_size else ""
            message = f"MIOpen's naive solver, which is slow, runs {problem} ({why or none or 'no other applies'})."
            warnings.warn(f"{message} mi.explore(problem) says more.", PerformanceWarning, stacklevel=_caller_depth())


def _caller_depth() -> int:
    package, frame, depth = str(Path(__file__).parents[2]), sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
