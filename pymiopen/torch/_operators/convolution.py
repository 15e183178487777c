"""Convolution, with its bias and activation, as operators."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import torch
from torch import Tensor

from pymiopen._core.descriptors.activations import ActivationLike
from pymiopen._core.descriptors.directions import DIRECTIONS, as_direction
from pymiopen._core.descriptors.geometry import Padding, PerAxis, padding_by_side
from pymiopen._core.descriptors.operand_errors import require_float
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.torch_private import determinism_is_on, is_any_autocast_enabled
from pymiopen._ops.bias import BiasGradientOperation
from pymiopen._ops.conv.operation import ConvOperation
from pymiopen._ops.conv_functions import ConvGeometry, conv_operation, conv_problem
from pymiopen._ops.fusion.operation import Fusion
from pymiopen._ops.solvers.table import SolverLike, find_solver
from pymiopen.errors import ArgumentError
from pymiopen.torch._operators import activations
from pymiopen.torch._operators.gradients import Context, Gradients, padded_gradients
from pymiopen.torch._operators.launching import run
from pymiopen.torch._operators.operands import (
    autocast_to,
    for_each_axis,
    memory_format,
    numbers,
    packed,
    require_tensors,
    result_like,
)

Solvers = SolverLike | Mapping[str, SolverLike | None] | None


def _geometry(
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    deterministic: bool,
) -> ConvGeometry:
    """Builds the geometry from an operator's arguments, in which an empty `padding` means "same"."""
    deterministic = deterministic or determinism_is_on()
    return ConvGeometry(
        tuple(stride),
        tuple(padding) or "same",
        tuple(dilation),
        groups,
        transposed,
        tuple(output_padding),
        deterministic,
    )


def _packed_operands(tensors: Sequence[Tensor]) -> list[TensorSpec]:
    wanted = memory_format(*tensors[:2])
    specs = [packed(tensor, role, wanted) for tensor, role in zip(tensors, ("x", "w", "bias"), strict=False)]
    require_float("x", specs[0], "mi.torch.conv")
    return specs


def _describe_forward(
    tensors: Sequence[Tensor], geometry: ConvGeometry, solver: str | None, name: str | None, values: Sequence[float]
) -> ConvOperation | Fusion:
    activation = None if name is None else activations.decoded(name, values)
    return conv_operation(*_packed_operands(tensors), geometry=geometry, how=(activation, solver, True))


def _describe_backward(
    tensors: Sequence[Tensor], direction: str, geometry: ConvGeometry, solver: str | None
) -> ConvOperation:
    x, w = _packed_operands(tensors[:0:-1] if direction == "backward_data" else tensors[1:])
    problem = conv_problem(x, w, geometry).replace(direction=direction)
    return ConvOperation(problem, None if solver is None else find_solver(solver))


@torch.library.custom_op("pymiopen::conv", mutates_args=())
def _conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    deterministic: bool,
    solver: str | None,
    data_solver: str | None,
    weights_solver: str | None,
    activation: str | None,
    values: Sequence[float],
    assume_finite: bool,
) -> Tensor:
    geometry = _geometry(stride, padding, dilation, transposed, output_padding, groups, deterministic)
    tensors = (x, w) if bias is None else (x, w, bias)
    return run(_describe_forward, tensors, assume_finite, geometry, solver, activation, tuple(values))[0]


@torch.library.custom_op("pymiopen::conv_backward", mutates_args=())
def _conv_backward(
    dy: Tensor,
    x: Tensor,
    w: Tensor,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    deterministic: bool,
    solver: str | None,
    direction: str,
) -> Tensor:
    geometry = _geometry(stride, padding, dilation, transposed, output_padding, groups, deterministic)
    tensors = (dy, w, x) if direction == "backward_data" else (dy, x, w)
    return run(_describe_backward, tensors, False, direction, geometry, solver)[0]


def _describe_bias_gradient(tensors: Sequence[Tensor]) -> BiasGradientOperation:
    return BiasGradientOperation.of(packed(tensors[0], "dy"))


@torch.library.custom_op("pymiopen::bias_backward", mutates_args=())
def _bias_backward(dy: Tensor) -> Tensor:
    return run(_describe_bias_gradient, (dy,), False)[0]


@_conv.register_fake
def _fake_conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    *_: object,
) -> Tensor:
    shape: Sequence[int] = (x.shape[0], w.shape[0], *x.shape[2:])
    if padding:
        stride, padding, dilation, extra = (
            for_each_axis(x, values) for values in (stride, padding, dilation, output_padding)
        )
        shape = torch.convolution(x, w, None, stride, padding, dilation, transposed, extra, groups).shape
    return result_like(x, shape, memory_format(x, w))


@_conv_backward.register_fake
def _fake_conv_backward(dy: Tensor, x: Tensor, w: Tensor, *settings: object) -> Tensor:
    return result_like(x if settings[-1] == "backward_data" else w, wanted=memory_format(x, w))


_bias_backward.register_fake(lambda dy: dy.new_empty(dy.shape[1]))


def _save_context(ctx: Context, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.settings = inputs[3:]
    ctx.save_for_backward(*inputs[:3], None if inputs[-3] is None else output)


def _gradients(ctx: Context, dy: Tensor) -> Gradients:
    x, w, bias, y = ctx.saved_tensors
    *geometry, solver, data_solver, weights_solver, name, values, assume_finite = ctx.settings
    if name is not None:
        before = partial(_conv, x, w, bias, *geometry, solver, None, None, None, (), assume_finite)
        dy = activations.activation_gradient(dy, y, before, (name, values, assume_finite))
    dy = dy.contiguous(memory_format=memory_format(x, w))  # one copy serves all three gradients
    needed = ctx.needs_input_grad
    return padded_gradients(
        ctx,
        _conv_backward(dy, x, w, *geometry, data_solver, "backward_data") if needed[0] else None,
        _conv_backward(dy, x, w, *geometry, weights_solver, "backward_weights") if needed[1] else None,
        _bias_backward(dy).view(bias.shape) if needed[2] else None,
    )


_conv.register_autograd(_gradients, setup_context=_save_context)


def by_direction(solver: Solvers) -> Sequence[str | None]:
    """Returns the pinned solver's name or id as text, or None, for each of the three directions."""
    if solver is None or isinstance(solver, str):
        return solver, None, None
    given = solver if isinstance(solver, Mapping) else {"forward": solver}
    named = {as_direction(direction).name: getattr(wanted, "id", wanted) for direction, wanted in given.items()}
    return [None if named.get(direction) is None else str(named[direction]) for direction in DIRECTIONS]


def _convolve(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None,
    geometry: tuple[Sequence[int], Sequence[int], Sequence[int], bool, Sequence[int], int, bool],
    solver: Solvers,
    activation: ActivationLike | None,
    assume_finite: bool,
) -> Tensor:
    require_tensors(x, w, bias)
    if x.ndim == w.ndim - 1:
        return _convolve(x.unsqueeze(0), w, bias, geometry, solver, activation, assume_finite).squeeze(0)
    if is_any_autocast_enabled() and torch.is_autocast_enabled(device := "cuda" if x.is_cuda else "cpu"):
        dtype = torch.get_autocast_dtype(device)
        x, w, bias = autocast_to(dtype, x), autocast_to(dtype, w), None if bias is None else autocast_to(dtype, bias)
    if activation is None:
        y: Tensor = _conv(x, w, bias, *geometry, *by_direction(solver), None, (), assume_finite)
        return y
    return activations.call_with_activation(
        activation, _conv, (x, w, bias, *geometry, *by_direction(solver)), assume_finite
    )


def _padded(x: Tensor, w: Tensor, padding: Padding) -> Tensor:
    """Pads x by different amounts on each side. MIOpen has no such padding, so a plan would make this copy too."""
    require_tensors(x, w)
    last_axis_first = reversed(list(zip(*padding_by_side(padding, w.dim() - 2), strict=True)))
    return torch.nn.functional.pad(x, [zeros for pair in last_axis_first for zeros in pair])


def _named_padding(padding: str) -> Sequence[int]:
    if padding not in ("same", "valid"):
        raise ArgumentError(f'padding is numbers, "same" or "valid", not {padding!r:.60}.')
    return () if padding == "same" else (0,)


def conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    activation: ActivationLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    deterministic: bool = False,
    solver: Solvers = None,
    assume_finite: bool = False,
) -> Tensor:
    """`activation(conv(x, w) + bias)` in 1-D, 2-D or 3-D, with autograd and autocast. The result has x's layout.

    Args:
        x: (N, C, ...) with one to three spatial axes, or one image with no batch axis.
        w: the filters, (K, C / groups, ...).
        bias: one value for each of the K channels, as (K,) or (1, K, 1, ...).
        activation: such as "relu"; or a pair such as `("leaky_relu", {"slope": 0.1})`.
        stride: the step between windows, as one number or one for each spatial axis.
        padding: the zeros around x: one number; for each axis a number or a pair (before, after); "same" or "valid".
        dilation: the step between a filter's taps.
        groups: how many separate convolutions the channels are divided into.
        deterministic: take only solvers that give the same bits on every run, as PyTorch's own switches also make it.
        solver: a name, id or Solution for the forward direction, or a dict by direction.
        assume_finite: admit a fused kernel that is right except for NaN and infinity.
    """
    if isinstance(padding, list | tuple) and any(isinstance(entry, list | tuple) for entry in padding):
        x, padding = _padded(x, w, padding), 0
    pads = _named_padding(padding) if isinstance(padding, str) else numbers("padding", cast(PerAxis, padding))
    geometry = (numbers("stride", stride), pads, numbers("dilation", dilation), False, (0,), groups, deterministic)
    return _convolve(x, w, bias, geometry, solver, activation, assume_finite)


def conv_transpose(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    activation: ActivationLike | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    deterministic: bool = False,
    solver: Solvers = None,
    assume_finite: bool = False,
) -> Tensor:
    """The transposed `conv`.

    Args:
        x: (N, C, ...) with one to three spatial axes, or one image with no batch axis.
        w: the filters, (C, K / groups, ...).
        bias: one value for each of the K channels, as (K,) or (1, K, 1, ...).
        activation: such as "relu"; or a pair such as `("leaky_relu", {"slope": 0.1})`.
        stride: the step between the places where x's elements land, as one number or one for each spatial axis.
        padding: taken off both sides of each axis of the result.
        output_padding: added to one side of the result; below the stride.
        dilation: the step between a filter's taps.
        groups: how many separate convolutions the channels are divided into.
        deterministic: take only solvers that give the same bits on every run, as PyTorch's own switches also make it.
        solver: a name, id or Solution for the forward direction, or a dict by direction.
        assume_finite: admit a fused kernel that is right except for NaN and infinity.
    """
    steps, gaps = numbers("stride", stride), numbers("dilation", dilation)
    extra = numbers("output_padding", output_padding)
    geometry = (steps, numbers("padding", padding), gaps, True, extra, groups, deterministic)
    return _convolve(x, w, bias, geometry, solver, activation, assume_finite)
