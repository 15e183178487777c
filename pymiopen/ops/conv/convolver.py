"""Convolver: the launcher of a convolution, which moves on from a solver that cannot run."""

import contextlib
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from pymiopen._bounded import Bounded
from pymiopen.device.array import DeviceArray
from pymiopen.device.streams import Stream
from pymiopen.device.workspace import Workspace, WorkspaceOutOfMemoryError
from pymiopen.errors import MIOpenError, NoSolverError, PerformanceWarning, WorkspaceError
from pymiopen.native.library import lock
from pymiopen.native.status import explained
from pymiopen.ops.conv import adapting, measuring
from pymiopen.ops.conv.choosing import Choice, Chooser
from pymiopen.ops.conv.ranking import Ranking
from pymiopen.runtime.binding import bind, in_turn
from pymiopen.runtime.handle import Handle
from pymiopen.runtime.operation import Account, Launch, Settling
from pymiopen.spec.known_faults import Mend, faults_of
from pymiopen.spec.pieces import Split
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import exact_bytes
from pymiopen.spec.solvers import Solver

# A solver is launched on scratch memory, only to see that it launches, up to this many multiply-adds or elements.
_TRIAL_LIMIT = 1 << 28
_warned: Bounded[Problem, None] = Bounded(4096)


class Convolver(Settling):
    """Only a launch shows that a solver can run, so the choice may move on until one has."""

    def __init__(self, ranking: Ranking, pinned: Solver | None, handle: Handle, limit: int | None) -> None:
        self._ranking, self._pinned, self._handle, self._limit = ranking, pinned, handle, limit
        self._problem, self.native = ranking.problem, ranking.native
        self.context = handle._context(self._problem.deterministic)
        self.quiet = pinned is not None  # whether the naive solver needs no warning
        self._choose_by(measuring.Measured() if pinned else measuring.measure_if_unknown(ranking))

    def tune(self, seconds: float) -> None:
        self._choose_by(measuring.tune(self._ranking, seconds))

    def _choose_by(self, measured: measuring.Measured) -> None:
        self._take(Chooser(self._ranking, self._limit, self._pinned, measured.timings), {})
        self._unmeasured = measured.failure

    def _take(self, chooser: Chooser, failed: dict[str, str]) -> None:
        choice = chooser.next(failed)
        try:
            solve, mends = self._solve(self._ranking, choice)
        except (NoSolverError, WorkspaceError, MIOpenError) as error:
            if self._pinned:
                raise
            return self._take(chooser, failed | {choice.name: f"it cannot be mended: {error}"})
        with lock:
            self.routine = None
            self._chooser, self._failed, self._mends, self._launches = chooser, failed, mends, False
            self._choice, self._untried = choice, solve

    def _solve(self, ranking: Ranking, choice: Choice) -> tuple[Launch, list[Mend]]:
        problem, device = ranking.problem, self.context.device
        mends = [fault.mend for fault in faults_of(choice.id, problem, ranking.arch) if fault.mend]
        redo = [adapting.redo(problem, device)] if Mend.REDO in mends else []
        if Mend.SUM_IMAGES in mends:
            split = Split(problem.plain, axis=0, length=1)
            image = Ranking(self.context, split.part(1))
            solve_one, _ = self._solve(image, Chooser(image, self._limit, choice.solver).next())
            solve = in_turn(adapting.InPieces(problem, split, {image.problem: solve_one}, device), bind(*redo))
        else:
            size = choice.workspace_size
            solve = bind(ranking.native.immediate(choice.id, size), *redo, workspace_size=size)
        if any(problem.end_padding):
            solve = adapting.padded_unevenly(problem, solve)
        return solve, mends

    def launch(self, arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        if self.routine is not None:
            try:
                return self.routine(arrays, stream, workspace)
            except WorkspaceOutOfMemoryError as error:
                self._without_memory(error)
        self._until_launched(arrays, stream, workspace)
        self.routine = self._untried
        return self._warn_if_naive()

    def _until_launched(self, arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        while True:
            try:
                with explained():
                    self._untried(arrays, stream, workspace)
            except WorkspaceOutOfMemoryError as error:
                self._without_memory(error)
            except MIOpenError as error:
                if self._pinned or self._launches:
                    raise
                self._pass_over(f"it does not launch: {error.text or error}")
            else:
                self._launches = True
                return

    def _pass_over(self, why: str) -> None:
        self._take(self._chooser, self._failed | {self._choice.name: why})

    def _without_memory(self, error: WorkspaceOutOfMemoryError) -> None:
        """Moves on, unless that would take another solver than the one named, or change deterministic bits."""
        size = self._choice.workspace_size
        needs = f"needs {exact_bytes(size)} of workspace. {error}"
        if not self._pinned and not self._problem.deterministic:
            with contextlib.suppress(NoSolverError, WorkspaceError):
                return self._pass_over(f"it {needs}")
        raise WorkspaceOutOfMemoryError(
            f"{self._choice.name} {needs}\n"
            f"  {self._chooser.alternatives(size)} Name one with solver=, or set mi.Workspace(limit=...)."
        ) from None

    def choice(self) -> Choice:
        """The choice, once seen to launch; a large problem leaves that to its first run."""
        problem, stream = self._problem, self._handle.stream
        largest = max(problem.multiply_adds, problem.largest_tensor, self._choice.workspace_size)
        if not self._launches and largest <= _TRIAL_LIMIT:
            with stream.active():
                self.context.use(stream)
                scratch = [DeviceArray._empty(spec, stream) for spec in (*problem.inputs, problem.output)]
                self._until_launched(scratch, stream, Workspace())
        return self._choice

    def account(self) -> Account:
        choice = self.choice()
        notes = {"mended": "; ".join(mend.value for mend in self._mends)} if self._mends else {}
        notes |= {"not measured": self._unmeasured} if self._unmeasured else {}
        notes |= {f"not {name}": why for name, why in choice.passed_over.items()}
        return Account(f"{choice.name} (id {choice.id})", True, choice.workspace_size, solver=choice.name, notes=notes)

    def _warn_if_naive(self) -> None:
        choice, problem = self._choice, self._problem
        if self.quiet or problem in _warned or not choice.solver.naive:
            return
        if choice.passed_over or not (choice.timings or self._ranking.believed):
            _warned.remember(problem, None)
            why = "; ".join(f"{name}: {reason}" for name, reason in choice.passed_over.items())
            message = f"MIOpen's naive solver, which is slow, runs {problem} ({why or 'no other applies'})."
            warnings.warn(f"{message} mi.explore(problem) says more.", PerformanceWarning, stacklevel=_caller_depth())


def _caller_depth() -> int:
    package, frame, depth = str(Path(__file__).parents[2]), sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
