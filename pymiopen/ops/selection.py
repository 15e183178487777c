"""Choosing the solver for one direction of a convolution, and running it."""

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pymiopen._bounded import Bounded
from pymiopen.device.array import DeviceArray
from pymiopen.device.runtime import device_info
from pymiopen.device.streams import Stream
from pymiopen.device.workspace import Workspace, WorkspaceOutOfMemoryError
from pymiopen.errors import Error, MIOpenError, NoSolverError, PerformanceWarning, ShapeError, WorkspaceError
from pymiopen.native.build import missing_parts
from pymiopen.native.convolution import Launch, NativeConvolution
from pymiopen.native.library import NULL
from pymiopen.ops.handle import Context
from pymiopen.spec.directions import DIRECTIONS
from pymiopen.spec.problem import Problem
from pymiopen.spec.sizes import INT_MAX, exact_bytes, format_bytes
from pymiopen.spec.solvers import PARTS, Solver, find_solver, known_wrong, unranked_order
from pymiopen.workers import local

# A solver is launched on scratch memory, only to see that it launches, up to this many multiply-adds or elements.
_TRIAL_LIMIT = 1 << 28
_warned: Bounded[Problem, None] = Bounded(4096)


@dataclass(frozen=True)
class Choice:
    """The solver that a convolution takes. `passed_over` says why each better one was not taken."""

    id: int
    name: str
    algorithm: str
    workspace_size: int
    passed_over: Mapping[str, str] = field(default_factory=dict)
    timings: Mapping[str, float] = field(default_factory=dict)  # milliseconds by solver, after tune()

    def __str__(self) -> str:
        lines = [f"{self.name} (id {self.id}, {self.algorithm}), workspace {exact_bytes(self.workspace_size)}"]
        return "\n".join(lines + [f"  passed over {name}: {why}" for name, why in self.passed_over.items()])


class Selection:
    """Takes the best solver that fits the limit, compiles, and launches; or else exactly the one named."""

    def __init__(self, context: Context, problem: Problem, limit: int | None, pinned: Solver | None = None) -> None:
        problem.require_one_layout()
        self.context, self.problem, self._limit, self._pinned = context, problem, limit, pinned
        self.quiet = pinned is not None  # whether the naive solver needs no warning
        self._uneven = any(problem.end_padding)
        self.native = NativeConvolution(context.native, problem) if problem.x.size else None
        self._timings: dict[int, float] = {}
        self._restart()

    def _restart(self) -> None:
        self._choice: Choice | None = None
        self._proven: Launch | None = None  # set once the choice has launched
        self._has_run = False
        self._routine: Launch | None = None  # the same, once a launch needs nothing else
        self._size = 0
        self._passed_over: dict[str, str] = {}
        self._too_large: dict[str, int] = {}

    def launch(self, arrays: Sequence[DeviceArray], out: DeviceArray, stream: Stream, workspace: Workspace) -> None:
        if self._routine is None:
            return self._launch_with_care(arrays, out, stream, workspace)
        try:
            scratch = workspace._take(self._size, stream) if self._size else NULL
        except WorkspaceOutOfMemoryError as error:
            raise self._out_of_memory(error) from None
        return self._routine(arrays[0]._pointer, arrays[1]._pointer, out._pointer, scratch)

    def _launch_with_care(
        self, arrays: Sequence[DeviceArray], out: DeviceArray, stream: Stream, workspace: Workspace
    ) -> None:
        if self.native is None:  # an empty batch, whose weights have no gradient
            return out._fill(0, stream)
        direction = DIRECTIONS[self.problem.direction]
        tensors = dict(zip((*direction.reads, direction.writes), (*arrays[:2], out), strict=True))
        x = tensors["x"]
        if self._uneven:  # MIOpen pads evenly, so it is given x with the last row and column of padding already there
            tensors["x"] = DeviceArray._empty(
                self.problem.x.like((*x.shape[:2], *self.problem.plain.x.shape[2 - x.ndim :])), stream
            )
            if x is not out:
                tensors["x"]._fill(0, stream)
                tensors["x"]._corner(x.shape)._copy_from(x, stream)
        self._until_launched(list(tensors.values()), stream, workspace)
        first_run, self._has_run = not self._has_run, True
        if self._uneven and x is out:
            out._copy_from(tensors["x"]._corner(x.shape), stream)
        self._routine = None if self._uneven else self._proven
        if first_run:
            self._warn_if_naive()
        return None

    def _until_launched(self, tensors: list[DeviceArray], stream: Stream, workspace: Workspace) -> None:
        assert self.native
        first, second, out = (tensor._pointer for tensor in tensors)
        while True:
            choice = self.choice()
            size = choice.workspace_size
            try:
                scratch = workspace._take(size, stream) if size else NULL
                (self._proven or self.native.launcher(choice.id, size, trial=True))(first, second, out, scratch)
            except WorkspaceOutOfMemoryError as error:
                raise self._out_of_memory(error) from None
            except MIOpenError as error:
                if self._pinned or self._proven:
                    raise
                self._passed_over[choice.name], self._choice = f"it does not launch: {error.text or error}", None
            else:
                self._proven, self._size = self._proven or self.native.launcher(choice.id, size), size
                return

    def settled_choice(self, stream: Stream) -> Choice:
        """The choice, once seen to launch; a large problem leaves that to its first run. `stream` must be active."""
        self.context.use(stream)
        choice, problem = self.choice(), self.problem
        if (
            self._proven is None
            and max(problem.multiply_adds, problem.largest_tensor, choice.workspace_size) <= _TRIAL_LIMIT
        ):
            roles = (*DIRECTIONS[problem.direction].reads, DIRECTIONS[problem.direction].writes)
            tensors = [
                DeviceArray._empty((problem.plain if self._uneven else problem).tensor(role), stream) for role in roles
            ]
            self._until_launched(tensors, stream, Workspace())
        return self.choice()

    def choice(self) -> Choice:
        """The best solver not yet passed over, compiled."""
        if self.native is None:
            raise ShapeError("The batch is empty, so nothing runs and no solver is chosen.")
        while self._choice is None:
            self._choice = self._compile(self.native, self._next(self.native))
        return self._choice

    def _next(self, native: NativeConvolution) -> Solver:
        if self._pinned:
            if not any(solver == self._pinned.id for solver in self._applicable(native)):
                names = ", ".join(find_solver(solver).name for solver in dict.fromkeys(self._applicable(native)))
                raise NoSolverError(
                    f"{self._pinned.name} does not apply to {self.problem}. These do: {names or 'none'}."
                )
            if self._pinned.name not in self._passed_over:
                return self._pinned
        else:
            for solver in map(find_solver, self._applicable(native)):
                if solver.name not in self._passed_over:
                    return solver
        error = self._nothing_left(native)
        self._restart()
        raise error

    def _applicable(self, native: NativeConvolution) -> Iterator[int]:
        """Best first, with repeats. The full list takes a worker, so it is asked for only when it is reached."""
        yield from self._timings
        yield from (each.id for each in native.solutions())
        yield from unranked_order(local.applicable_solvers(self.problem, self.context.device) or [])

    def _compile(self, native: NativeConvolution, solver: Solver) -> Choice | None:
        why = known_wrong(solver, self.problem, device_info(self.context.device).arch)
        try:
            size = 0 if why else native.workspace_size(solver.id)
            if self._limit is not None and size > self._limit:
                self._too_large[solver.name] = size
                why = f"it needs {exact_bytes(size)} of workspace, over the limit of {exact_bytes(self._limit)}"
            if not why:
                native.compile(solver.id)
        except MIOpenError as error:
            if self._pinned:
                raise
            lacking = solver.needs in missing_parts()
            why = (
                f"this build of MIOpen has no {PARTS[solver.needs]}"
                if lacking
                else f"it does not compile: {error.text or error}"
            )
        if why:
            self._passed_over[solver.name] = why
            return None
        timings = {find_solver(each).name: time for each, time in self._timings.items()}
        return Choice(solver.id, solver.name, solver.algorithm, size, dict(self._passed_over), timings)

    def _alternatives(self, native: NativeConvolution, below: int) -> str:
        sizes = {
            find_solver(each).name: native.workspace_size(each) for each in dict.fromkeys(self._applicable(native))
        }
        smaller = [
            f"{name} ({format_bytes(size)})"
            for name, size in sizes.items()
            if size < below and name not in self._passed_over
        ]
        return f"Solvers that need less: {', '.join(smaller)}." if smaller else "No usable solver needs less."

    def _nothing_left(self, native: NativeConvolution) -> Error:
        reasons = "".join(f"\n  {name}: {why}" for name, why in self._passed_over.items())
        if self._too_large:
            least = min(self._too_large.values())
            return WorkspaceError(
                f"The workspace limit is too low for {self.problem}:{reasons}\n"
                f"  Raise it, as in mi.Workspace(limit={least}). {self._alternatives(native, least)}"
            )
        if max(length for role in "xwy" for length in self.problem.tensor(role).shape) > INT_MAX:
            reasons += "\n  MIOpen's kernels take no axis longer than INT_MAX. Split the tensor."
        return NoSolverError(f"No {'such ' * bool(self._pinned)}solver can run {self.problem}.{reasons}")

    def _out_of_memory(self, error: Error) -> Error:
        assert self.native
        choice = self.choice()
        return WorkspaceOutOfMemoryError(
            f"{choice.name} needs {exact_bytes(choice.workspace_size)} of workspace. {error}\n"
            f"  {self._alternatives(self.native, choice.workspace_size)} Name one with solver=, or set "
            "mi.Workspace(limit=...)."
        )

    def _warn_if_naive(self) -> None:
        assert self.native
        if self.quiet or self.problem in _warned or not find_solver(self.choice().id).naive:
            return
        if self._passed_over or (len(self.native.solutions()) <= 1 and not self._timings):
            _warned.remember(self.problem, None)
            why = (
                "; ".join(f"{name}: {reason}" for name, reason in self._passed_over.items()) or "MIOpen offers no other"
            )
            message = (
                f"MIOpen's naive solver, which is slow, runs {self.problem} ({why}). mi.explore(problem) says more."
            )
            warnings.warn(message, PerformanceWarning, stacklevel=_caller_depth())

    def tune(self) -> None:
        if self.native is None:
            return
        found = local.find(self.problem, self.context.device)
        self._timings, self._pinned = dict(sorted(found.items(), key=lambda entry: entry[1])), None
        self._restart()


def _caller_depth() -> int:
    package, frame, depth = str(Path(__file__).parents[1]), sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, depth = frame.f_back, depth + 1
    return depth
