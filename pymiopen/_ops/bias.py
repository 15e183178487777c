"""The gradient of a convolution's bias."""

from dataclasses import dataclass

from pymiopen._core.descriptors.operand_errors import require_channels, require_float
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.device.exchange import describe, first_device
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, StreamLike
from pymiopen._gpu.kernels.calls import KernelCall
from pymiopen._gpu.kernels.reductions import channel_sums
from pymiopen._gpu.native import primitives
from pymiopen._gpu.native.calls import ArrayAt
from pymiopen._gpu.native.objects import Owned
from pymiopen._gpu.runtime.binding import bind
from pymiopen._gpu.runtime.cache import run
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.operation import Access, Launch, Operand
from pymiopen._gpu.runtime.planned import Planned
from pymiopen._gpu.runtime.typing import Result, array_function, array_method
from pymiopen._ops.primitive import Fault, Primitive, planned_spec


@dataclass(frozen=True)
class BiasGradientOperation(Primitive):
    dy: TensorSpec

    function = "bias_backward"

    @classmethod
    def of(cls, dy: TensorSpec) -> "BiasGradientOperation":
        require_channels("dy", dy, 2)
        require_float("dy", dy, "the bias gradient")
        return cls(dy.like())

    def list_operands(self) -> list[Operand]:
        return [Operand("dy", self.dy), Operand.per_channel("grad_bias", self.dy, Access.WRITE, self.dy.dtype)]

    @property
    def _as_channels_first(self) -> TensorSpec:
        """The spec of dy as NCHW. MIOpen is wrong for channels-last, so that becomes a batch of single pixels."""
        count, run = self.dy.shape[1], self.dy.strides[1]
        return TensorSpec((self.dy.size // (count * run), count, 1, run), self.dy.dtype)

    def faults(self) -> list[Fault]:
        return [
            Fault(self.dy.dtype == "bfloat16", "MIOpen has no bias gradient in bfloat16"),
            Fault(
                max(self._as_channels_first.shape) >= 1 << 24,
                "MIOpen's bias gradient multiplies indices in 24 bits, too few at this size",
            ),
        ]

    def miopen_launch(self, handle: Owned, device: int) -> Launch:
        return bind(primitives.bias_gradient(handle, self._as_channels_first, ArrayAt(0), ArrayAt(1)))

    def own_calls(self, units: int) -> list[KernelCall]:
        return channel_sums(self.dy, units)

    @property
    def pointer_aliases(self) -> dict[str, str]:
        return {"x": "dy", "y": "grad_bias"}

    def __str__(self) -> str:
        return "the bias gradient"


class BiasGradient(Planned):
    """A plan for `bias_backward`. It runs MIOpen's kernel, or says why not.

    Args:
        dy: an array (N, C, ...), or a TensorSpec, like those that it will be given.
        fallback: run pymiopen's own kernel where MIOpen's is wrong or missing.
        handle: where it runs; by default on dy's device.
    """

    _directions = ("forward",)

    def __init__(self, dy: ArrayOrSpec, *, fallback: bool = False, handle: Handle | None = None) -> None:
        self._sum = BiasGradientOperation.of(planned_spec("dy", describe(dy, "dy"), "bias_backward"))
        self._set_up(first_device(dy), None, handle, fallback)
        self._plan("forward")

    def _operation(self, direction: str) -> BiasGradientOperation:
        return self._sum

    @array_method
    def __call__(self, dy: Array, *, out: Array | None = None, stream: StreamLike | None = None) -> Result:
        """Returns the sum of each channel of dy.

        Args:
            dy: as planned.
            out: takes the result, (C,).
            stream: where the work is queued.
        """
        plan = self._plans.get("forward") or self._plan("forward", stream)
        return plan.run((dy, out), stream, self._workspace)[-1]


@array_function
def bias_backward(
    dy: Array, *, handle: Handle | None = None, out: Array | None = None, stream: StreamLike | None = None
) -> Result:
    """Returns the gradient of a bias: each channel's sum, (C,), in dy's type but added up in float32 or wider.

    Args:
        dy: the gradient of the result that the bias was added to, (N, C, ...), with any strides.
        handle: where it runs; by default on dy's device.
        out: takes the result.
        stream: where the work is queued.
    """
    return run(BiasGradientOperation.of, {"dy": dy}, out, stream, None, handle, False)[-1]
