"""Softmax and log-softmax along any axis, and their gradients."""

import math
from dataclasses import dataclass

from pymiopen._core.descriptors.operand_errors import require_float
from pymiopen._core.descriptors.sizes import as_bool, as_int
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.exchange import describe, first_device
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, StreamLike
from pymiopen._gpu.kernels import reductions
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.native import primitives
from pymiopen._gpu.native.calls import ArrayAt
from pymiopen._gpu.native.objects import Owned
from pymiopen._gpu.runtime.binding import bind
from pymiopen._gpu.runtime.cache import run
from pymiopen._gpu.runtime.checking import RandomInputs
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Launch, Operand
from pymiopen._gpu.runtime.planned import UnaryPlan
from pymiopen._gpu.runtime.typing import Result, array_function, array_method
from pymiopen._ops.primitive import Fault, Primitive, planned_spec
from pymiopen.errors import ShapeError


@dataclass(frozen=True)
class SoftmaxOperation(Primitive):
    x: TensorSpec
    axis: int
    log: bool
    backward: bool = False

    function = "softmax"

    @classmethod
    def of(cls, *specs: TensorSpec, axis: int, log: bool) -> "SoftmaxOperation":
        """Returns the forward operation for the spec of x, or the backward one for the specs of dy and y."""
        x = specs[-1]
        require_float("x" if len(specs) == 1 else "y", x, "softmax")
        if not x.ndim:
            raise ShapeError("Softmax needs an array with at least one axis.")
        axis = as_int(f"axis, for shape {x.shape},", axis, -x.ndim, x.ndim - 1, ShapeError) % x.ndim
        return cls(x.like(), axis, as_bool("log", log), backward=len(specs) == 2)

    def list_operands(self) -> list[Operand]:
        if self.backward:
            return [Operand("dy", self.x), Operand("y", self.x), Operand.result("dx", self.x)]
        return [Operand("x", self.x), Operand.result("y", self.x)]

    @property
    def _rows(self) -> tuple[int, int, int]:
        """The shape of x in memory, as (outer, length, inner) around the softmax axis."""
        length, run = self.x.shape[self.axis], self.x.strides[self.axis]
        return self.x.size // (length * run), length, run

    def faults(self) -> list[Fault]:
        outer, length, _ = self._rows
        return [
            Fault(self.x.dtype == "bfloat16", "MIOpen has no softmax in bfloat16"),
            Fault(self.x.dtype == "float16", "MIOpen sums a float16 softmax in float16"),
            Fault(max(outer, length) >= 1 << 23, "MIOpen's softmax indexes with 24 bits, too few at this size"),
            Fault(
                self.log and not self.backward, "MIOpen's log-softmax loses NaN and infinity", only_if_not_finite=True
            ),
        ]

    def check_inputs(self) -> list[RandomInputs]:
        length = self.x.shape[self.axis]
        if self.backward:
            return [RandomInputs(typical=math.sqrt(length))]
        return [RandomInputs(typical=1 if self.log else 1 / length)]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        spec = TensorSpec((*self._rows, 1), self.x.dtype)
        if self.backward:
            return bind(primitives.softmax_backward(handle, spec, self.log, ArrayAt(1), ArrayAt(0), ArrayAt(2)))
        return bind(primitives.softmax_forward(handle, spec, self.log, ArrayAt(0), ArrayAt(1)))

    def own_calls(self, units: int) -> list[KernelCall]:
        return reductions.softmax(self.x, units, self.axis, log=self.log, backward=self.backward)

    def __str__(self) -> str:
        name = f"{'log_softmax' if self.log else 'softmax'}(axis={self.axis})"
        return f"the gradient of {name}" if self.backward else name


class Softmax(UnaryPlan):
    """A plan for softmax and its gradient. It runs MIOpen's kernel, or says why not.

    Args:
        x: an array of any rank, or a TensorSpec, like those that it will be given.
        axis: the one along which results add up to 1; negative counts from the end.
        log: give the logarithm of softmax.
        fallback: run pymiopen's own kernel where MIOpen's is wrong or missing.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on x's device.
    """

    def __init__(
        self,
        x: ArrayOrSpec,
        axis: int = 1,
        log: bool = False,
        *,
        fallback: bool = False,
        assume_finite: bool = False,
        handle: Handle | None = None,
    ) -> None:
        self._forward = SoftmaxOperation.of(planned_spec("x", describe(x, "x"), "softmax"), axis=axis, log=log)
        self._set_up(first_device(x), None, handle, fallback, assume_finite)
        self._plan("forward")

    @array_method
    def backward(self, dy: Array, y: Array, *, out: Array | None = None, stream: StreamLike | None = None) -> Result:
        """Returns the gradient of x.

        Args:
            dy: the gradient of y.
            y: the forward direction's result.
            out: takes the result.
            stream: where the work is queued.
        """
        plan = self._plans.get("backward") or self._plan("backward", stream)
        return plan.run((dy, y, out), stream, self._workspace)[-1]


@array_function
def softmax(
    x: Array,
    axis: int = 1,
    log: bool = False,
    *,
    assume_finite: bool = False,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Computes `exp(x) / sum(exp(x))` along an axis, as in PyTorch.

    Args:
        x: an array of any rank and strides.
        axis: the one along which results add up to 1; negative counts from the end.
        log: give the logarithm of softmax.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on x's device.
        out: takes the result.
        stream: where the work is queued.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ShapeError: if x has no such axis.

    Examples:
        >>> mi.softmax(np.zeros((1, 4), np.float32)).tolist()
        [[0.25, 0.25, 0.25, 0.25]]
    """
    return run(SoftmaxOperation.of, {"x": x}, out, stream, None, handle, assume_finite, axis=axis, log=log)[-1]


@array_function
def softmax_backward(
    dy: Array,
    y: Array,
    axis: int = 1,
    log: bool = False,
    *,
    assume_finite: bool = False,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Returns the gradient of x through `softmax`.

    Args:
        dy: the gradient of y.
        y: what `softmax` gave.
        axis: as for `softmax`.
        log: as for `softmax`.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.
    """
    arrays = {"dy": dy, "y": y}
    return run(SoftmaxOperation.of, arrays, out, stream, None, handle, assume_finite, axis=axis, log=log)[-1]
