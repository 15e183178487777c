"""The pooling operations."""

import math
from dataclasses import dataclass

from pymiopen._core.descriptors.sizes import INT_MAX, as_bool, as_int
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.descriptors.windows import Windows
from pymiopen._gpu.kernels import pooling
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.native.calls import ArrayAt
from pymiopen._gpu.native.objects import Owned
from pymiopen._gpu.native.primitives import NativePooling
from pymiopen._gpu.runtime.binding import bind
from pymiopen._gpu.runtime.operation import Launch, Operand
from pymiopen._ops.primitive import COMPILES_FOR_EACH_SHAPE, Fault, Primitive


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
        """Returns MIOpen's descriptors for this pooling. A 1-D pooling becomes a 2-D one of height 1."""
        windows = self.windows
        one, zero = ((1,), (0,)) if windows.x.ndim == 3 else ((), ())
        x, y = (TensorSpec(spec.shape[:2] + one + spec.shape[2:], spec.dtype) for spec in (windows.x, windows.y))
        return NativePooling(handle, mode, x, y, one + windows.size, zero + windows.padding, one + windows.stride)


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
            Fault(True, "MIOpen's max pooling loses NaN and minus infinity", only_if_not_finite=True),
        ]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        native = self._native(handle, "miopenPoolingMax")
        if not self.backward:
            return bind(native.forward(ArrayAt(0), ArrayAt(1)))
        calls = native.forward(ArrayAt(1), ArrayAt(3), keep_indices=True), native.backward(ArrayAt(0), ArrayAt(2))
        return bind(*calls, workspace_size=self.workspace_size, copies={"forward result": self.windows.y})

    def own_calls(self, units: int) -> list[KernelCall]:
        return pooling.max_pool(self.windows, units, backward=self.backward)

    def __str__(self) -> str:
        return f"the gradient of max_pool({self.windows})" if self.backward else f"max_pool({self.windows})"


@dataclass(frozen=True)
class AveragePooling(_Pool):
    count_padding: bool
    divisor: int | None

    function = "avg_pool"
    why_slower = COMPILES_FOR_EACH_SHAPE

    @classmethod
    def of(cls, windows: Windows, backward: bool, count_include_pad: bool, divisor: int | None) -> "AveragePooling":
        divisor = None if divisor is None else as_int("divisor_override", divisor, 1, INT_MAX)
        return cls(windows, backward, as_bool("count_include_pad", count_include_pad), divisor)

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
        return bind(
            native.backward(ArrayAt(0), ArrayAt(1)) if self.backward else native.forward(ArrayAt(0), ArrayAt(1))
        )

    def own_calls(self, units: int) -> list[KernelCall]:
        return pooling.avg_pool(self.windows, units, self.count_padding, self.divisor, backward=self.backward)

    def __str__(self) -> str:
        return f"the gradient of avg_pool({self.windows})" if self.backward else f"avg_pool({self.windows})"
