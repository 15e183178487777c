"""The pooling functions."""

from collections.abc import Sequence

from pymiopen._core.descriptors.geometry import PerAxis
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.descriptors.windows import Geometry, Windows
from pymiopen._gpu.device.typing import Array, StreamLike
from pymiopen._gpu.device.workspace import Workspace
from pymiopen._gpu.runtime.cache import run
from pymiopen._gpu.runtime.handle import Handle
from pymiopen._gpu.runtime.typing import Result, array_function
from pymiopen._ops.pooling.operations import AveragePooling, MaxPooling


def _max_pool(*specs: TensorSpec, geometry: Geometry) -> MaxPooling:
    return MaxPooling(Windows.over(specs[-1], *geometry), backward=len(specs) == 2)


def _avg_pool(
    given: TensorSpec, *, geometry: Geometry, counting: tuple[bool, int | None], x_shape: Sequence[int] | None = None
) -> AveragePooling:
    x = given if x_shape is None else given.like(x_shape)
    return AveragePooling.of(Windows.over(x, *geometry), x_shape is not None, *counting)


@array_function
def max_pool(
    x: Array,
    kernel_size: PerAxis | None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    assume_finite: bool = False,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Takes the largest element of each window, as in PyTorch.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, and any strides.
        kernel_size: the window, as one length or one for each spatial axis. None covers the whole image.
        stride: the step between windows; by default their size.
        padding: on both sides of each axis, and at most half the window.
        dilation: the step between the elements of a window.
        ceil_mode: also count a last window that reaches past the end.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.

    Examples:
        >>> x = np.float32([1, 3, 10, 30]).reshape(1, 2, 2)
        >>> mi.max_pool(x, 2).tolist()
        [[[3.0], [30.0]]]
    """
    geometry = (kernel_size, stride, padding, dilation, ceil_mode)
    return run(_max_pool, {"x": x}, out, stream, None, handle, assume_finite, geometry=geometry)[-1]


@array_function
def max_pool_backward(
    dy: Array,
    x: Array,
    kernel_size: PerAxis | None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    assume_finite: bool = False,
    workspace: Workspace | None = None,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Returns the gradient of x through `max_pool`. As in PyTorch, it goes to the first of equal maxima.

    Args:
        dy: the gradient of the pooled result.
        x: what was pooled, in which the maxima are found again.
        kernel_size: the window, as one length or one for each spatial axis. None covers the whole image.
        stride: the step between windows; by default their size.
        padding: on both sides of each axis, and at most half the window.
        dilation: the step between the elements of a window.
        ceil_mode: also count a last window that reaches past the end.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        workspace: scratch memory for the maxima's positions; by default the functions' own.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.
    """
    geometry = (kernel_size, stride, padding, dilation, ceil_mode)
    return run(_max_pool, {"dy": dy, "x": x}, out, stream, workspace, handle, assume_finite, geometry=geometry)[-1]


@array_function
def avg_pool(
    x: Array,
    kernel_size: PerAxis | None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    assume_finite: bool = False,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Takes the mean of each window, as in PyTorch.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, and any strides.
        kernel_size: the window, as one length or one for each spatial axis. None covers the whole image.
        stride: the step between windows; by default their size.
        padding: on both sides of each axis, and at most half the window.
        ceil_mode: also count a last window that reaches past the end.
        count_include_pad: count the padding's zeros among a window's elements.
        divisor_override: divide each sum by this, and not by the number of its elements.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.

    Returns:
        A DeviceArray, or a NumPy array if every input is on the host; or `out`, if that is given.

    Raises:
        ShapeError, DTypeError: if the arrays and the settings do not fit together.

    Examples:
        >>> x = np.float32([1, 3, 10, 30]).reshape(1, 2, 2)
        >>> mi.avg_pool(x, 2).tolist()
        [[[2.0], [20.0]]]
    """
    geometry, counting = (kernel_size, stride, padding, 1, ceil_mode), (count_include_pad, divisor_override)
    return run(_avg_pool, {"x": x}, out, stream, None, handle, assume_finite, geometry=geometry, counting=counting)[-1]


@array_function
def avg_pool_backward(
    dy: Array,
    x_shape: Sequence[int],
    kernel_size: PerAxis | None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    assume_finite: bool = False,
    handle: Handle | None = None,
    out: Array | None = None,
    stream: StreamLike | None = None,
) -> Result:
    """Returns the gradient of x through `avg_pool`, in dy's layout.

    Args:
        dy: the gradient of the pooled result.
        x_shape: the shape of what was pooled.
        kernel_size: the window, as one length or one for each spatial axis. None covers the whole image.
        stride: the step between windows; by default their size.
        padding: on both sides of each axis, and at most half the window.
        ceil_mode: also count a last window that reaches past the end.
        count_include_pad: count the padding's zeros among a window's elements.
        divisor_override: divide each sum by this, and not by the number of its elements.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.
    """
    geometry, counting = (kernel_size, stride, padding, 1, ceil_mode), (count_include_pad, divisor_override)
    settings = {"geometry": geometry, "counting": counting, "x_shape": () if x_shape is None else x_shape}
    return run(_avg_pool, {"dy": dy}, out, stream, None, handle, assume_finite, **settings)[-1]


@array_function
def global_max_pool(
    x: Array, *, handle: Handle | None = None, out: Array | None = None, stream: StreamLike | None = None
) -> Result:
    """Returns the largest element of each image and channel, as (N, C, 1, ...). It is `max_pool(x, None)`.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, and any strides.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.
    """
    return max_pool(x, None, handle=handle, out=out, stream=stream)


@array_function
def global_avg_pool(
    x: Array, *, handle: Handle | None = None, out: Array | None = None, stream: StreamLike | None = None
) -> Result:
    """Returns the mean of each image and channel, as (N, C, 1, ...). It is `avg_pool(x, None)`.

    Args:
        x: an array (N, C, ...) with one to three spatial axes, and any strides.
        handle: where it runs; by default on the arrays' device.
        out: takes the result.
        stream: where the work is queued.
    """
    return avg_pool(x, None, handle=handle, out=out, stream=stream)
