"""Convolution: a plan for the three directions of one convolution."""

from collections.abc import Mapping

from pymiopen._core.descriptors.directions import DIRECTIONS, as_direction
from pymiopen._core.descriptors.geometry import Padding, PerAxis
from pymiopen._core.descriptors.problem import Problem
from pymiopen._core.descriptors.sizes import seconds
from pymiopen._gpu.device.capture import refuse_during_capture
from pymiopen._gpu.device.exchange import describe, first_device
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.native.library import CData
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.planned import Planned
from pymiopen._gpu.runtime.typing import Result, array_method
from pymiopen._ops.conv.operation import ConvLauncher, ConvOperation
from pymiopen._ops.solvers.solution import Solution
from pymiopen._ops.solvers.table import SolverLike, find_solver
from pymiopen.errors import ArgumentError, ShapeError


class Convolution(Planned):
    """A plan for a convolution and its two gradients. It never converts a layout.

    Args:
        x: an array (N, C, ...), or a TensorSpec, like those that it will be given. Or a whole Problem, with no w and
            no geometry.
        w: an array or a TensorSpec like the filters: (K, C / groups, ...).
        stride: the step between windows, as one number or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between a filter's taps.
        groups: how many separate convolutions the channels are divided into.
        transposed: run the transposed convolution, whose w is (C, K / groups, ...).
        output_padding: added to one side of a transposed convolution's result; below the stride.
        deterministic: take only solvers that give the same bits on every run.
        solver: a name, id or Solution for the forward direction (a Problem's own direction), or a dict by direction.
        workspace: scratch memory to share, and its limit; by default it has its own.
        handle: where it runs; by default on the arrays' device.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.
        LayoutError: if x and w are not packed in one layout.

    Examples:
        >>> x, w = np.ones((1, 2, 4, 4), np.float32), np.ones((3, 2, 3, 3), np.float32)
        >>> conv = mi.Convolution(x, w)
        >>> y = conv.forward(x, w)
        >>> conv.backward_data(y, w).shape, conv.solution().applicable
        ((1, 2, 4, 4), True)
    """

    _directions = tuple(DIRECTIONS)

    def __init__(
        self,
        x: ArrayOrSpec | Problem,
        w: ArrayOrSpec | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        transposed: bool = False,
        output_padding: PerAxis = 0,
        deterministic: bool = False,
        solver: SolverLike | Mapping[str, SolverLike | None] | None = None,
        workspace: Workspace | None = None,
        handle: Handle | None = None,
    ) -> None:
        if isinstance(x, Problem):
            ones, zeros = (stride, dilation, groups), (padding, output_padding, transposed, deterministic)
            if w is not None or not (_all_are(ones, 1) and _all_are(zeros, 0)):
                raise ArgumentError(
                    "A Problem has its own w and geometry. Give only solver, workspace and handle beside it."
                )
            problem = _runnable(x)
        else:
            problem = Problem(
                describe(x, "x"),
                describe(w, "w"),
                stride=stride,
                padding=padding,
                dilation=dilation,
                groups=groups,
                transposed=transposed,
                output_padding=output_padding,
                deterministic=deterministic,
            )
        problem.require_runnable()
        self._problem = problem.replace(direction="forward") if problem.direction != "forward" else problem
        named = solver if isinstance(solver, Mapping) else {problem.direction: solver}
        self._solvers = {
            as_direction(key).name: find_solver(wanted) for key, wanted in named.items() if wanted is not None
        }
        self._set_up(first_device(x, w), workspace, handle)

    def _operation(self, direction: str) -> ConvOperation:
        problem = self._problem if direction == "forward" else self._problem.replace(direction=direction)
        return ConvOperation(problem, self._solvers.get(direction))

    def _solver_launcher(self, direction: str) -> ConvLauncher:
        launcher = self._plan(direction).launcher
        if not isinstance(launcher, ConvLauncher):
            raise ShapeError("The batch is empty, so nothing runs and no solver is chosen.")
        return launcher

    @property
    def problem(self) -> Problem:
        """The forward problem."""
        return self._problem

    @property
    def raw(self) -> CData:
        """The miopenConvolutionDescriptor_t, of the untransposed 2-D or 3-D problem that MIOpen is given."""
        return self._solver_launcher("forward").native.descriptor.handle if self._problem.x.size else None

    @array_method
    def forward(self, x: Array, w: Array, *, out: Array | None = None, stream: StreamLike | None = None) -> Result:
        """Convolves x with w.

        Args:
            x: as planned.
            w: as planned.
            out: takes the result.
            stream: where the work is queued.

        Returns:
            A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

        Raises:
            ShapeError, DTypeError, LayoutError: if an array is not as planned.
        """
        plan = self._plans.get("forward") or self._plan("forward", stream)
        return plan.run((x, w, out), stream, self._workspace)[-1]

    __call__ = forward

    @array_method
    def backward_data(
        self, dy: Array, w: Array, *, out: Array | None = None, stream: StreamLike | None = None
    ) -> Result:
        """Returns the gradient of x.

        Args:
            dy: the gradient of the forward result.
            w: the filters.
            out: takes the result.
            stream: where the work is queued.
        """
        plan = self._plans.get("backward_data") or self._plan("backward_data", stream)
        return plan.run((dy, w, out), stream, self._workspace)[-1]

    @array_method
    def backward_weights(
        self, dy: Array, x: Array, *, out: Array | None = None, stream: StreamLike | None = None
    ) -> Result:
        """Returns the gradient of w.

        Args:
            dy: the gradient of the forward result.
            x: the forward direction's input.
            out: takes the result.
            stream: where the work is queued.
        """
        plan = self._plans.get("backward_weights") or self._plan("backward_weights", stream)
        return plan.run((dy, x, out), stream, self._workspace)[-1]

    def solution(self, direction: str = "forward") -> Solution:
        """Says which solver a direction takes, and why better ones were passed over.

        Args:
            direction: "forward", "backward_data" or "backward_weights".

        Returns:
            A Solution, with `passed_over`, `timings` and `split`.

        Raises:
            NoSolverError: if no solver can run it.
        """
        return self._solver_launcher(direction).choice()

    def tune(self, direction: str = "forward", *, timeout: float = 600) -> Solution:
        """Has MIOpen time every solver in a worker process, and takes the fastest within the workspace limit.

        The times are written to the user's find-db, where MIOpen finds them again in any program. A solver that was
        named stays, and the result's `timings` show how it compares.

        Args:
            direction: "forward", "backward_data" or "backward_weights".
            timeout: the seconds after which the search is stopped with a WorkerError, and the plan left as it was.
        """
        limit = seconds("timeout", timeout)
        launcher = self._solver_launcher(direction)
        refuse_during_capture("Tuning")
        launcher.tune(limit)
        self._plan(direction).reset_warm_up()
        return launcher.choice()

    def __repr__(self) -> str:
        state = ", closed" if self._closed else ""
        return f"<Convolution {self._problem.in_words(direction=False)}{state}>"


def _all_are(values: tuple[object, ...], number: int) -> bool:
    return all(isinstance(value, int) and value == number for value in values)


def _runnable(problem: Problem) -> Problem:
    if problem.impossible:
        raise ShapeError(f"The padding leaves no output for {problem}.")
    if problem.y.dtype == "int8":  # MIOpenDriver's int8 y becomes int32, as solvers differ in how they narrow a sum
        return problem.replace(dtype="float32").replace(dtype="int8")
    return problem
