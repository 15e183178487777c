"""The pooling operations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pymiopen.device.kernels import blocks_for
from pymiopen.native.calls import At
from pymiopen.native.objects import Owned
from pymiopen.native.primitives import NativePooling
from pymiopen.ops.kernels import own_kernel
from pymiopen.ops.primitive import Fault, Primitive
from pymiopen.runtime.binding import KernelCall, bind
from pymiopen.runtime.operation import Launch, Operand
from pymiopen.spec.sizes import INT_MAX, flag, whole
from pymiopen.spec.tensor import TensorSpec
from pymiopen.spec.windows import Windows


@dataclass(frozen=True)
class _Pool(Primitive):
    windows: Windows
    backward: bool

    def faults(self) -> list[Fault]:
        x, y = self.windows.x, self.windows.y
        return [
            Fault(x.dtype == "bfloat16", "MIOpen has no pooling in bfloat16"),
            Fault(not x.fits(None), "MIOpen pools channels-last tensors by transposing them, which can fail to launch"),
            Fault(max(self.windows.dilation) > 1, "MIOpen's pooling has no dilation"),
            Fault(self.windows.overhangs, "MIOpen's pooling has no ceil_mode"),
            Fault(y.shape[0] * y.shape[1] > 65535, "MIOpen launches a row of blocks for each plane, too many here"),
        ]

    def _native(self, handle: Owned, mode: str) -> NativePooling:
        """MIOpen is given a 1-D pooling as a 2-D one of height 1."""
        windows = self.windows
        one, zero = ((1,), (0,)) if windows.x.ndim == 3 else ((), ())
        x, y = (TensorSpec(each.shape[:2] + one + each.shape[2:], each.dtype) for each in (windows.x, windows.y))
        return NativePooling(handle, mode, x, y, one + windows.size, zero + windows.padding, one + windows.stride)

    def _call(
        self,
        name: str,
        arrays: Sequence[At | None],
        result: TensorSpec,
        device: int,
        counting: tuple[int, int] = (0, 0),
    ) -> KernelCall:
        windows, x = self.windows, self.windows.x
        columns = (x.shape[2:], windows.y.shape[2:], windows.size, windows.stride, windows.padding, windows.dilation)
        axes = [(1, 1, 1, 1, 0, 1)] * (5 - x.ndim) + list(zip(*columns, strict=True))
        geometry = (*(number for axis in axes for number in axis), x.strides[-1], *counting)
        kernel = own_kernel("pooling.hip", name, f"{len(arrays)}P22q", x, device)
        return KernelCall(kernel, blocks_for(result.size), arrays, (result.size, *geometry))


@dataclass(frozen=True)
class MaxPooling(_Pool):
    function = "max_pool"

    def list_operands(self) -> list[Operand]:
        x, y = self.windows.x, self.windows.y
        if self.backward:
            return [Operand("dy", y), Operand("x", x), Operand.result("dx", x)]
        return [Operand("x", x), Operand.result("y", y)]

    @property
    def workspace_size(self) -> int:
        return 4 * self.windows.y.size if self.backward else 0

    def faults(self) -> list[Fault]:
        windows = self.windows
        overlap = any(step < size for step, size in zip(windows.stride, windows.size, strict=True))
        return [
            *super().faults(),
            Fault(self.backward and overlap and windows.x.dtype == "float16", "MIOpen adds up its gradient in float16"),
            Fault(True, "MIOpen's max pooling loses NaN and minus infinity", True),
        ]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        native = self._native(handle, "miopenPoolingMax")
        if not self.backward:
            return bind(native.forward(At(0), At(1)))
        calls = native.forward(At(1), At(3), keep_indices=True), native.backward(At(0), At(2))
        return bind(*calls, workspace_size=self.workspace_size, copies={"forward result": self.windows.y})

    def own_launch(self, device: int) -> Launch:
        x, y = self.windows.x, self.windows.y
        if not self.backward:
            return bind(self._call("maximum", (At(0), At(1), None), y, device))
        return bind(
            self._call("maximum", (At(1), None, At(3)), y, device),
            self._call("maximum_backward", (At(0), At(3), At(2)), x, device),
            copies={"indices": TensorSpec((y.size,), "int64")},
        )

    def __str__(self) -> str:
        return f"the gradient of max_pool({self.windows})" if self.backward else f"max_pool({self.windows})"


@dataclass(frozen=True)
class AveragePooling(_Pool):
    count_padding: bool
    divisor: int | None

    function = "avg_pool"

    @classmethod
    def of(cls, windows: Windows, backward: bool, count_include_pad: bool, divisor: int | None) -> "AveragePooling":
        divisor = None if divisor is None else whole("divisor_override", divisor, 1, INT_MAX)
        return cls(windows, backward, flag("count_include_pad", count_include_pad), divisor)

    def list_operands(self) -> list[Operand]:
        x, y = self.windows.x, self.windows.y
        if self.backward:
            return [Operand("dy", y), Operand.result("dx", x)]
        return [Operand("x", x), Operand.result("y", y)]

    def faults(self) -> list[Fault]:
        return [
            *super().faults(),
            Fault(self.divisor is not None, "MIOpen's pooling has no divisor_override"),
            Fault(math.prod(self.windows.size) > 1024, "MIOpen adds up so large a window term by term, inexactly"),
        ]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        native = self._native(handle, "miopenPoolingAverageInclusive" if self.count_padding else "miopenPoolingAverage")
        return bind(native.backward(At(0), At(1)) if self.backward else native.forward(At(0), At(1)))

    def own_launch(self, device: int) -> Launch:
        name = "average_backward" if self.backward else "average"
        counting = (self.count_padding, self.divisor or 0)
        return bind(self._call(name, (At(0), At(1)), self.results[0].spec, device, counting))

    def __str__(self) -> str:
        return f"the gradient of avg_pool({self.windows})" if self.backward else f"avg_pool({self.windows})"
