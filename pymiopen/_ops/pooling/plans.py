"""The pooling plans."""

from pymiopen._core.descriptors.geometry import PerAxis
from pymiopen._core.descriptors.windows import Windows
from pymiopen._gpu.device.exchange import describe, first_device
from pymiopen._gpu.device.typing import Array, ArrayOrSpec, StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.planned import UnaryPlan
from pymiopen._gpu.runtime.typing import Result, array_method
from pymiopen._ops.pooling.operations import AveragePooling, MaxPooling
from pymiopen._ops.primitive import planned_spec


class MaxPool(UnaryPlan):
    """A plan for max pooling and its gradient. It runs MIOpen's kernel, or says why not.

    MIOpen's kernel loses NaN, so the plan needs `assume_finite` or `fallback`.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, or a TensorSpec, like those that it will be given.
        kernel_size: the window, as one length or one for each spatial axis. None covers the whole image.
        stride: the step between windows; by default their size.
        padding: on both sides of each axis, and at most half the window.
        dilation: the step between the elements of a window.
        ceil_mode: also count a last window that reaches past the end.
        fallback: run pymiopen's own kernel where MIOpen's is wrong or missing.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        workspace: scratch memory to share; by default it has its own.
        handle: where it runs; by default on x's device.
    """

    def __init__(
        self,
        x: ArrayOrSpec,
        kernel_size: PerAxis | None,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        *,
        fallback: bool = False,
        assume_finite: bool = False,
        workspace: Workspace | None = None,
        handle: Handle | None = None,
    ) -> None:
        spec = planned_spec("x", describe(x, "x"), "max_pool")
        self._forward = MaxPooling(Windows.over(spec, kernel_size, stride, padding, dilation, ceil_mode), False)
        self._set_up(first_device(x), workspace, handle, fallback, assume_finite)
        self._plan("forward")

    @array_method
    def backward(self, dy: Array, x: Array, *, out: Array | None = None, stream: StreamLike | None = None) -> Result:
        """Returns the gradient of x.

        Args:
            dy: the gradient of the pooled result.
            x: what was pooled, in which the maxima are found again.
            out: takes the result.
            stream: where the work is queued.
        """
        plan = self._plans.get("backward") or self._plan("backward", stream)
        return plan.run((dy, x, out), stream, self._workspace)[-1]


class AvgPool(UnaryPlan):
    """A plan for average pooling and its gradient. It runs MIOpen's kernel, or says why not.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, or a TensorSpec, like those that it will be given.
        kernel_size: the window, as one length or one for each spatial axis. None covers the whole image.
        stride: the step between windows; by default their size.
        padding: on both sides of each axis, and at most half the window.
        ceil_mode: also count a last window that reaches past the end.
        count_include_pad: count the padding's zeros among a window's elements.
        divisor_override: divide each sum by this, and not by the number of its elements.
        fallback: run pymiopen's own kernel where MIOpen's is wrong or missing.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on x's device.
    """

    def __init__(
        self,
        x: ArrayOrSpec,
        kernel_size: PerAxis | None,
        stride: PerAxis | None = None,
        padding: PerAxis = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        *,
        fallback: bool = False,
        assume_finite: bool = False,
        handle: Handle | None = None,
    ) -> None:
        spec = planned_spec("x", describe(x, "x"), "avg_pool")
        windows = Windows.over(spec, kernel_size, stride, padding, 1, ceil_mode)
        self._forward = AveragePooling.of(windows, False, count_include_pad, divisor_override)
        self._set_up(first_device(x), None, handle, fallback, assume_finite)
        self._plan("forward")

    @array_method
    def backward(self, dy: Array, *, out: Array | None = None, stream: StreamLike | None = None) -> Result:
        """Returns the gradient of x.

        Args:
            dy: the gradient of the pooled result.
            out: takes the result.
            stream: where the work is queued.
        """
        plan = self._plans.get("backward") or self._plan("backward", stream)
        return plan.run((dy, out), stream, self._workspace)[-1]
