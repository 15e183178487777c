"""Pooling as operators."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from pymiopen._core.descriptors.geometry import PerAxis
from pymiopen._core.descriptors.windows import Geometry, Windows, count_windows
from pymiopen._ops.pooling.operations import AveragePooling, MaxPooling
from pymiopen.torch._operators.gradients import gradient_by, save_input
from pymiopen.torch._operators.launching import Describe, run
from pymiopen.torch._operators.operands import for_each_axis, numbers, packed, require_tensors, result_like

_WINDOWS = "int[] size, int[] stride, int[] padding, int[] dilation, bool ceil_mode, bool assume_finite"
_COUNTING = "bool count_include_pad, int? divisor_override"


def _geometry(
    size: Sequence[int], stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int], ceil_mode: bool
) -> Geometry:
    """Builds the geometry from an operator's arguments, in which an empty list means None."""
    return tuple(size) or None, tuple(stride) or None, tuple(padding), tuple(dilation), ceil_mode


def _describe_max(tensors: Sequence[Tensor], geometry: Geometry) -> MaxPooling:
    return MaxPooling(Windows.over(packed(tensors[-1], "x"), *geometry), backward=len(tensors) == 2)


def _describe_average(tensors: Sequence[Tensor], geometry: Geometry, *counting: Any) -> AveragePooling:
    return AveragePooling.of(Windows.over(packed(tensors[-1], "x"), *geometry), len(tensors) == 2, *counting)


def _fake_pool(
    x: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
    *_: object,
) -> Tensor:
    lengths = x.shape[2:]
    given = (size or lengths, stride or size or lengths, padding, dilation)
    size, stride, padding, dilation = (for_each_axis(x, value) for value in given)
    counts = [count_windows(*axis, ceil_mode) for axis in zip(lengths, size, stride, padding, dilation, strict=True)]
    return result_like(x, (*x.shape[:2], *counts))


def _register_pool(name: str, describe: Describe, schema: str) -> Callable[..., Tensor]:
    """Registers a pooling operator and its gradient, which take the same settings, and returns the operator."""

    def pool(count: int, *arguments: Any) -> Tensor:
        tensors, settings = arguments[:count], arguments[count:]
        return run(describe, tensors, settings[5], _geometry(*settings[:5]), *settings[6:])[0]

    forward = torch.library.custom_op(
        f"pymiopen::{name}", lambda *given: pool(1, *given), mutates_args=(), schema=f"(Tensor x, {schema}) -> Tensor"
    )
    backward = torch.library.custom_op(
        f"pymiopen::{name}_backward",
        lambda *given: pool(2, *given),
        mutates_args=(),
        schema=f"(Tensor dy, Tensor x, {schema}) -> Tensor",
    )
    forward.register_fake(_fake_pool)
    backward.register_fake(lambda dy, x, *_: result_like(x))
    forward.register_autograd(gradient_by(backward), setup_context=save_input)
    return forward


_max_pool = _register_pool("max_pool", _describe_max, _WINDOWS)
_avg_pool = _register_pool("avg_pool", _describe_average, f"{_WINDOWS}, {_COUNTING}")


def _windows(size: PerAxis | None, stride: PerAxis | None, padding: PerAxis) -> tuple[Sequence[int], ...]:
    return (
        () if size is None else numbers("kernel_size", size),
        () if stride is None else numbers("stride", stride),
        numbers("padding", padding),
    )


def max_pool(
    x: Tensor,
    kernel_size: PerAxis | None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    assume_finite: bool = False,
) -> Tensor:
    """`mi.max_pool` for a tensor, with autograd.

    Args:
        x: (N, C, ...) with one to three spatial axes.
        kernel_size: the window, as one length or one for each spatial axis. None covers the whole image.
        stride: the step between windows; by default their size.
        padding: on both sides of each axis, and at most half the window.
        dilation: the step between the elements of a window.
        ceil_mode: also count a last window that reaches past the end.
        assume_finite: admit a kernel that is right except for NaN and infinity.
    """
    require_tensors(x)
    return _max_pool(
        x, *_windows(kernel_size, stride, padding), numbers("dilation", dilation), ceil_mode, assume_finite
    )


def avg_pool(
    x: Tensor,
    kernel_size: PerAxis | None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    assume_finite: bool = False,
) -> Tensor:
    """`mi.avg_pool` for a tensor, with autograd.

    Args:
        x: (N, C, ...) with one to three spatial axes.
        kernel_size: the window, as one length or one for each spatial axis. None covers the whole image.
        stride: the step between windows; by default their size.
        padding: on both sides of each axis, and at most half the window.
        ceil_mode: also count a last window that reaches past the end.
        count_include_pad: count the padding's zeros among a window's elements.
        divisor_override: divide each sum by this, and not by the number of its elements.
        assume_finite: admit a kernel that is right except for NaN and infinity.
    """
    require_tensors(x)
    windows = _windows(kernel_size, stride, padding)
    return _avg_pool(x, *windows, (1,), ceil_mode, assume_finite, count_include_pad, divisor_override)


def global_max_pool(x: Tensor) -> Tensor:
    """The largest element of each image and channel, as (N, C, 1, ...).

    Args:
        x: (N, C, ...) with one to three spatial axes.
    """
    return max_pool(x, None)


def global_avg_pool(x: Tensor) -> Tensor:
    """The mean of each image and channel, as (N, C, 1, ...).

    Args:
        x: (N, C, ...) with one to three spatial axes.
    """
    return avg_pool(x, None)
