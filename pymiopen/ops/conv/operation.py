"""Convolve: one direction of a convolution, and the launcher that moves on from a solver that cannot run."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pymiopen._bounded import Bounded
from pymiopen.device.array import DeviceArray
from pymiopen.device.streams import Stream
from pymiopen.device.workspace import Workspace, WorkspaceOutOfMemoryError
from pymiopen.errors import MIOpenError, PerformanceWarning
from pymiopen.native.library import lock
from pymiopen.native.status import explained
from pymiopen.ops.conv import adapting
from pymiopen.ops.conv.choosing import Choice, Chooser
from pymiopen.runtime.binding import bind, in_turn
from pymiopen.runtime.handle import Handle
from pymiopen.runtime.operation import Account, Launch, Operand, Operation, Policy, Settled
from pymiopen.spec.directions import DIRECTIONS
from pymiopen.spec.known_faults import Mend, faults_of
from pymiopen.spec.pieces import Split
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import exact_bytes
from pymiopen.spec.solvers import Solver

# A solver is launched on scratch memory, only to see that it launches, up to this many multiply-adds or elements.
_TRIAL_LIMIT = 1 << 28
_RESULTS = {"forward": "y", "backward_data": "dx", "backward_weights": "dw"}
_warned: Bounded[Problem, None] = Bounded(4096)


@dataclass(frozen=True)
class Convolve(Operation):
    problem: Problem
    solver: Solver | None = None

    function = "conv"

    def __post_init__(self) -> None:
        self.problem.require_one_layout()

    def list_operands(self) -> list[Operand]:
        problem = self.problem
        inputs = map(Operand, DIRECTIONS[problem.direction].labels, problem.inputs)
        return [*inputs, Operand.result(_RESULTS[problem.direction], problem.output)]

    def prepare(self, handle: Handle, policy: Policy) -> "Convolver | Settled":
        if self.problem.x.size:
            return Convolver(self, handle, policy.workspace_limit)
        account = Account("nothing, as the batch is empty", by_miopen=False)  # and the weights have no gradient
        return Settled(handle._context(), lambda arrays, stream, _: arrays[2]._fill(0, stream), account)

    def __str__(self) -> str:
        return str(self.problem)


class Convolver:
    """Only a launch shows that a solver can run, so the choice may move on until one has."""

    def __init__(self, operation: Convolve, handle: Handle, limit: int | None) -> None:
        self._operation, self._handle, self._limit = operation, handle, limit
        self.context = handle._context(operation.problem.deterministic)
        self.quiet = operation.solver is not None  # whether the naive solver needs no warning
        self.choose_by({})

    def choose_by(self, timings: Mapping[int, float]) -> None:
        """Chooses afresh, with these solvers' milliseconds ahead of MIOpen's own order."""
        self._take(Chooser(self.context, self._operation.problem, self._limit, self._operation.solver, timings), {})

    def _take(self, chooser: Chooser, failed: dict[str, str]) -> None:
        choice = chooser.next(failed)
        solve, mends = self._solve(chooser, choice)
        with lock:
            self._routine: Launch | None = None  # `_untried`, once it has launched for a caller
            self.chooser, self._failed, self._mends, self._launches = chooser, failed, mends, False
            self._choice, self._untried = choice, solve

    def _solve(self, chooser: Chooser, choice: Choice) -> tuple[Launch, list[Mend]]:
        problem, device = chooser.problem, self.context.device
        mends = [fault.mend for fault in faults_of(choice.id, problem, self._handle.arch) if fault.mend]
        redo = [adapting.redo(problem, device)] if Mend.REDO in mends else []
        if Mend.SUM_IMAGES in mends:
            split = Split(problem.plain, axis=0, length=1)
            one = Chooser(self.context, split.part(1), self._limit, choice.solver)
            summed = adapting.InPieces(problem, split, {one.problem: self._solve(one, one.next())[0]}, device)
            solve = in_turn(summed, bind(*redo))
        else:
            size = choice.workspace_size
            solve = bind(chooser.native.immediate(choice.id, size), *redo, workspace_size=size)
        if any(problem.end_padding):
            solve = adapting.padded_unevenly(problem, solve)
        return solve, mends

    def launch(self, arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        if self._routine is not None:
            try:
                return self._routine(arrays, stream, workspace)
            except WorkspaceOutOfMemoryError as error:
                self._without_memory(error)
        self._until_launched(arrays, stream, workspace)
        self._routine = self._untried
        return self._warn_if_naive()

    def _until_launched(self, arrays: Sequence[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        while True:
            try:
                with explained():
                    self._untried(arrays, stream, workspace)
            except WorkspaceOutOfMemoryError as error:
                self._without_memory(error)
            except MIOpenError as error:
                if self.chooser.pinned or self._launches:
                    raise
                self._pass_over(f"it does not launch: {error.text or error}")
            else:
                self._launches = True
                return

    def _pass_over(self, why: str) -> None:
        self._take(self.chooser, self._failed | {self._choice.name: why})

    def _without_memory(self, error: WorkspaceOutOfMemoryError) -> None:
        size = self._choice.workspace_size
        raise WorkspaceOutOfMemoryError(
            f"{self._choice.name} needs {exact_bytes(size)} of workspace. {error}\n"
            f"  {self.chooser.alternatives(size)} Name one with solver=, or set mi.Workspace(limit=...)."
        ) from None

    def choice(self) -> Choice:
        """The choice, once seen to launch; a large problem leaves that to its first run."""
        problem, stream = self._operation.problem, self._handle.stream
        largest = max(problem.multiply_adds, problem.largest_tensor, self._choice.workspace_size)
        if not self._launches and largest <= _TRIAL_LIMIT:
            with stream.active():
                self.context.use(stream)
                scratch = [DeviceArray._empty(operand.spec, stream) for operand in self._operation.operands]
                self._until_launched(scratch, stream, Workspace())
        return self._choice

    def account(self) -> Account:
        choice = self.choice()
        notes = {"mended": "; ".join(mend.value for mend in self._mends)} if self._mends else {}
        notes |= {f"not {name}": why for name, why in choice.passed_over.items()}
        return Account(f"{choice.name} (id {choice.id})", True, choice.workspace_size, solver=choice.name, notes=notes)

    def _warn_if_naive(self) -> None:
        choice, problem = self._choice, self._operation.problem
        if self.quiet or problem in _warned or not choice.solver.naive:
            return
        if choice.passed_over or (len(self.chooser.native.solutions()) <= 1 and not choice.timings):
            _warned.remember(problem, None)
            why = "; ".join(f"{name}: {reason}" for name, reason in choice.passed_over.items())
            message = f"MIOpen's naive solver, which is slow, runs {problem} ({why or 'MIOpen offers no other'})."
            warnings.warn(f"{message} mi.explore(problem) says more.", PerformanceWarning, stacklevel=_caller_depth())


def _caller_depth() -> int:
    package, frame, depth = str(Path(__file__).parents[2]), sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
