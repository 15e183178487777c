"""Convolution: a plan for the three directions of one convolution."""

from collections.abc import Mapping
from typing import Any

from pymiopen._closing import Closing
from pymiopen.device.exchange import describe, device_of
from pymiopen.device.workspace import Workspace, as_workspace
from pymiopen.errors import StateError
from pymiopen.native.library import lock
from pymiopen.ops.handle import Handle, as_handle
from pymiopen.ops.operation import Operation
from pymiopen.ops.selection import Choice, Selection
from pymiopen.spec.directions import DIRECTIONS, as_direction
from pymiopen.spec.problem import PerAxis, Problem
from pymiopen.spec.solvers import find_solver
from pymiopen.spec.tensor import TensorSpec


def first_device(*arrays: Any) -> int | None:
    return next((device for device in map(device_of, arrays) if device is not None), None)


class Convolution(Closing):
    """A convolution of arrays like `x` and `w` (arrays or TensorSpecs). It never converts a layout.

    Each direction is prepared on first use. `solver` pins the forward solver, or is a dict by direction.
    """

    def __init__(
        self,
        x: Any,
        w: Any,
        *,
        stride: PerAxis = 1,
        padding: PerAxis | str = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        transposed: bool = False,
        output_padding: PerAxis = 0,
        deterministic: bool = False,
        solver: Any = None,
        workspace: Workspace | None = None,
        handle: Handle | None = None,
    ) -> None:
        self._problem = Problem(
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
        self._problem.require_one_layout()
        named = solver if isinstance(solver, Mapping) else {"forward": solver}
        self._solvers = {as_direction(key).name: find_solver(each) for key, each in named.items() if each is not None}
        self._workspace, self._owns_workspace = as_workspace(workspace), workspace is None
        self._handle = as_handle(handle, first_device(x, w))
        self._prepared: dict[str, Operation] = {}
        self._closed = False

    @property
    def problem(self) -> Problem:
        """The forward problem."""
        return self._problem

    @property
    def y(self) -> TensorSpec:
        return self._problem.y

    @property
    def workspace(self) -> Workspace:
        return self._workspace

    @property
    def raw(self) -> Any:
        """The miopenConvolutionDescriptor_t, of the untransposed 2-D or 3-D problem that MIOpen is given."""
        native = self._selection("forward").native
        return native and native.descriptor.handle

    def forward(self, x: Any, w: Any, *, out: Any = None, stream: Any = None) -> Any:
        operation = self._prepared.get("forward") or self._prepare("forward")
        return operation.run((x, w), out, stream, self._workspace)

    __call__ = forward

    def backward_data(self, dy: Any, w: Any, *, out: Any = None, stream: Any = None) -> Any:
        """The gradient of x."""
        operation = self._prepared.get("backward_data") or self._prepare("backward_data")
        return operation.run((dy, w), out, stream, self._workspace)

    def backward_weights(self, dy: Any, x: Any, *, out: Any = None, stream: Any = None) -> Any:
        """The gradient of w."""
        operation = self._prepared.get("backward_weights") or self._prepare("backward_weights")
        return operation.run((dy, x), out, stream, self._workspace)

    def solution(self, direction: str = "forward") -> Choice:
        """The solver that this direction takes, and why better ones were passed over."""
        with self._handle.stream.active():
            return self._selection(direction).settled_choice(self._handle.stream)

    def tune(self, direction: str = "forward") -> Choice:
        """Has MIOpen benchmark its solvers on scratch buffers, and takes the fastest within the workspace limit.

        The times are written to the user's find-db, where MIOpen finds them again in any program.
        """
        with lock:
            self._selection(direction).tune()
        return self.solution(direction)

    def _selection(self, direction: str) -> Selection:
        self._handle._require_open()
        selection = self._prepare(as_direction(direction).name).runner
        assert isinstance(selection, Selection)
        return selection

    def _prepare(self, direction: str) -> Operation:
        context = self._handle._context(self._problem.deterministic)
        with lock:
            if self._closed:
                raise StateError("This Convolution has been closed.")
            if direction not in self._prepared:
                problem = self._problem.replace(direction=direction)
                selection = Selection(context, problem, self._workspace.limit, self._solvers.get(direction))
                operands = dict(zip(DIRECTIONS[direction].labels, problem.inputs, strict=True))
                self._prepared[direction] = Operation(self._handle, selection, operands, problem.output)
            return self._prepared[direction]

    def close(self) -> None:
        """Releases the descriptors, and the workspace unless it was given."""
        with lock:
            self._closed = True
            self._prepared.clear()
            if self._owns_workspace:
                self._workspace.close()

    def __repr__(self) -> str:
        return f"<Convolution {str(self._problem).replace('forward ', '')}{', closed' * self._closed}>"
