"""Replacements for torch.nn.functional within converted layers, which call pymiopen's operators.

Each takes the converted layer, for its options, and then PyTorch's arguments. NotImplemented leaves a call to PyTorch.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from pymiopen._core.descriptors.geometry import PerAxis
from pymiopen.errors import ShapeError
from pymiopen.torch._operators import batch_norm, convolution, group_and_layer_norm, pooling
from pymiopen.torch._operators.operands import float32_under_autocast


class ConvertedLayer(Protocol):
    assume_finite: bool
    solvers: Mapping[str, str] | None


def _conv(
    layer: ConvertedLayer,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    return convolution.conv(
        input,
        weight,
        bias,
        stride=stride,
        padding=padding,
        dilation=dilation,
        groups=groups,
        solver=layer.solvers,
        assume_finite=layer.assume_finite,
    )


def _conv_transpose(
    layer: ConvertedLayer,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    return convolution.conv_transpose(
        input,
        weight,
        bias,
        stride=stride,
        padding=padding,
        output_padding=output_padding,
        dilation=dilation,
        groups=groups,
        solver=layer.solvers,
        assume_finite=layer.assume_finite,
    )


def _batch_norm(
    layer: ConvertedLayer,
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    if not input.numel():
        return NotImplemented
    scale, shift = batch_norm.or_constant(weight, 1, input), batch_norm.or_constant(bias, 0, input)
    if training:
        return batch_norm.batch_norm_training(input, scale, shift, running_mean, running_var, momentum, eps)
    if running_mean is None or running_var is None:
        return NotImplemented
    return batch_norm.batch_norm(input, scale, shift, running_mean, running_var, eps, assume_finite=layer.assume_finite)


def _can_normalise(x: Tensor) -> bool:
    """Returns whether pymiopen's norms take x. `convert` cannot tell for a norm that has no parameters."""
    return x.dtype != torch.float64 and not x.is_nested and x.dim() <= 5 and x.numel() > 0


def _instance_norm(
    layer: ConvertedLayer,
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    if running_mean is not None or running_var is not None or not use_input_stats or not _can_normalise(input):
        return NotImplemented
    return group_and_layer_norm.instance_norm(input, weight, bias, eps)


def _group_norm(
    layer: ConvertedLayer,
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Any:
    if not _can_normalise(input):
        return NotImplemented
    return group_and_layer_norm.group_norm(float32_under_autocast(input), num_groups, weight, bias, eps)


def _layer_norm(
    layer: ConvertedLayer,
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Any:
    if not _can_normalise(input):
        return NotImplemented
    return group_and_layer_norm.layer_norm(float32_under_autocast(input), normalized_shape, weight, bias, eps)


def _batched(rank: int, pool: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if x.dim() == rank + 1:
        return pool(x.unsqueeze(0)).squeeze(0)
    if x.dim() != rank + 2:
        raise ShapeError(f"A pool in {rank}-D takes {rank + 1} or {rank + 2} axes, not shape {tuple(x.shape)}.")
    return pool(x)


def _max_pool(
    rank: int,
    layer: ConvertedLayer,
    input: Tensor,
    kernel_size: PerAxis | None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor:
    windows = (kernel_size, stride or None, padding, dilation, ceil_mode)
    return _batched(rank, lambda x: pooling.max_pool(x, *windows, assume_finite=layer.assume_finite), input)


def _avg_pool(
    rank: int,
    layer: ConvertedLayer,
    input: Tensor,
    kernel_size: PerAxis | None,
    stride: PerAxis | None = None,
    padding: PerAxis = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    windows = (kernel_size, stride or None, padding, ceil_mode, count_include_pad, divisor_override)
    return _batched(rank, lambda x: pooling.avg_pool(x, *windows, assume_finite=layer.assume_finite), input)


def is_global(output_size: object) -> bool:
    return all(length == 1 for length in (output_size if isinstance(output_size, tuple | list) else [output_size]))


def _adaptive_pool(
    pool: Callable[..., Tensor], layer: ConvertedLayer, input: Tensor, output_size: object, return_indices: bool = False
) -> Any:
    return pool(layer, input, None) if is_global(output_size) else NotImplemented


def _of_rank(rank: int) -> dict[str, Callable[..., Any]]:
    maximum, average = partial(_max_pool, rank), partial(_avg_pool, rank)
    return {
        f"conv{rank}d": _conv,
        f"conv_transpose{rank}d": _conv_transpose,
        f"max_pool{rank}d": maximum,
        f"avg_pool{rank}d": average,
        f"adaptive_max_pool{rank}d": partial(_adaptive_pool, maximum),
        f"adaptive_avg_pool{rank}d": partial(_adaptive_pool, average),
    }


_NORMS: dict[str, Callable[..., Any]] = {
    "batch_norm": _batch_norm,
    "instance_norm": _instance_norm,
    "group_norm": _group_norm,
    "layer_norm": _layer_norm,
}
REPLACEMENTS: dict[object, Callable[..., Any]] = {
    getattr(functional, name): ours for name, ours in (_NORMS | _of_rank(1) | _of_rank(2) | _of_rank(3)).items()
}
