"""Group, instance and layer norm as operators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pymiopen._core.descriptors.activations import ActivationLike
from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._gpu.runtime.operation import Operation
from pymiopen._ops.norms.functions import norm_operation
from pymiopen.torch._operators import activations
from pymiopen.torch._operators.gradients import Context, Gradients, padded_gradients
from pymiopen.torch._operators.launching import run
from pymiopen.torch._operators.operands import autocast_to, numbers, packed, require_tensors, result_like


def describe_norm(
    tensors: Sequence[Tensor],
    names: tuple[str, ...],
    kind: str,
    sizes: tuple[int, ...],
    epsilon: float,
    name: str | None,
    values: Sequence[float],
) -> Operation:
    specs = [
        packed(tensor, "x") if called == "x" else TensorSpec.of(tensor, called)
        for called, tensor in zip(names, tensors, strict=True)
    ]
    activation = None if name is None else activations.decoded(name, values)
    settings = {"group": (*sizes, epsilon, activation), "instance": (epsilon, activation), "layer": (sizes, epsilon)}
    return replace(norm_operation(*specs, kind=kind, names=names, settings=settings[kind]), keeps_statistics=True)


def _run(tensors: dict[str, Tensor | None], *settings: Any) -> list[Tensor]:
    given = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    return run(describe_norm, (*given.values(),), False, (*given,), *settings)


@torch.library.custom_op("pymiopen::norm", mutates_args=())
def _norm(
    x: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    kind: str,
    sizes: Sequence[int],
    epsilon: float,
    activation: str | None,
    values: Sequence[float],
) -> tuple[Tensor, Tensor]:
    """Returns y and the statistics for its gradients. `sizes` is the number of groups, or the normalised shape."""
    tensors = {"x": x, "scale": scale, "shift": shift}
    y, statistics = _run(tensors, kind, tuple(sizes), epsilon, activation, tuple(values))
    return y, statistics


@torch.library.custom_op("pymiopen::norm_backward", mutates_args=())
def _norm_backward(
    dy: Tensor,
    x: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    statistics: Tensor,
    kind: str,
    sizes: Sequence[int],
    epsilon: float,
    activation: str | None,
    values: Sequence[float],
) -> list[Tensor]:
    tensors = {"dy": dy, "x": x, "scale": scale, "shift": shift, "statistics": statistics}
    return _run(tensors, kind, tuple(sizes), epsilon, activation, tuple(values))


def _like(x: Tensor, kind: str) -> Tensor:
    return result_like(x, wanted=torch.contiguous_format if kind == "layer" else None)


@_norm.register_fake
def _(x: Tensor, scale: object, shift: object, kind: str, sizes: Sequence[int], *_: object) -> tuple[Tensor, Tensor]:
    sets = 1
    for length in {"group": (x.shape[0], *sizes), "instance": x.shape[:2], "layer": x.shape[: -len(sizes)]}[kind]:
        sets = sets * length
    return _like(x, kind), x.new_empty((sets, 3), dtype=torch.float32)


@_norm_backward.register_fake
def _(
    dy: Tensor,
    x: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    _: Tensor,
    kind: str,
    sizes: Sequence[int],
    *__: object,
) -> list[Tensor]:
    typed = next(tensor for tensor in (scale, shift, x) if tensor is not None)
    return [_like(x, kind), *(typed.new_empty(sizes if kind == "layer" else x.shape[1:2]) for _ in range(2))]


def _save_context(ctx: Context, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.settings = inputs[3:]
    ctx.save_for_backward(*inputs[:3], output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _gradients(ctx: Context, dy: Tensor | None, _: None) -> Gradients:
    if dy is None:
        return padded_gradients(ctx)
    kept = ctx.saved_tensors
    dx, *sums = _norm_backward(dy, *kept, *ctx.settings)
    shaped = (
        None if tensor is None else total.view(tensor.shape) for total, tensor in zip(sums, kept[1:3], strict=True)
    )
    return padded_gradients(ctx, dx, *shaped)


_norm.register_autograd(_gradients, setup_context=_save_context)


def _normalised(
    x: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    kind: str,
    sizes: Sequence[int],
    epsilon: float,
    activation: ActivationLike | None,
) -> Tensor:
    require_tensors(x, scale, shift)
    if any(tensor is not None and tensor.dtype != x.dtype for tensor in (scale, shift)):
        scale, shift = (None if tensor is None else autocast_to(torch.float32, tensor) for tensor in (scale, shift))
    name, values = (None, ()) if activation is None else activations.encoded(activation)
    y: Tensor = _norm(x, scale, shift, kind, sizes, epsilon, name, values)[0]
    return y


def group_norm(
    x: Tensor,
    groups: int,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    epsilon: float = 1e-5,
    activation: ActivationLike | None = None,
) -> Tensor:
    """`mi.group_norm` for tensors, with autograd. The result has x's type, under autocast too.

    Args:
        x: (N, C, ...).
        groups: how many equal groups the channels make.
        scale: PyTorch's weight, one value per channel; None for ones.
        shift: PyTorch's bias, shaped as scale is; None for zeros.
        epsilon: added to the variance.
        activation: such as "silu"; or a pair such as `("leaky_relu", {"slope": 0.1})`. It takes no second pass.
    """
    return _normalised(x, scale, shift, "group", numbers("groups", groups), epsilon, activation)


def instance_norm(
    x: Tensor,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    epsilon: float = 1e-5,
    activation: ActivationLike | None = None,
) -> Tensor:
    """`mi.instance_norm` for tensors, with autograd. The result has x's type, under autocast too.

    Args:
        x: (N, C, ...), with one to three spatial axes.
        scale: PyTorch's weight, one value per channel; None for ones.
        shift: PyTorch's bias, shaped as scale is; None for zeros.
        epsilon: added to the variance.
        activation: such as "relu"; or a pair such as `("leaky_relu", {"slope": 0.1})`. It takes no second pass.
    """
    return _normalised(x, scale, shift, "instance", (1,), epsilon, activation)


def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    epsilon: float = 1e-5,
) -> Tensor:
    """`mi.layer_norm` for tensors, with autograd. The result has x's type, under autocast too.

    Args:
        x: of up to five axes.
        normalized_shape: the lengths of the last axes, over which it normalises.
        scale: PyTorch's weight, of that shape; None for ones.
        shift: PyTorch's bias, shaped as scale is; None for zeros.
        epsilon: added to the variance.
    """
    return _normalised(x, scale, shift, "layer", numbers("normalized_shape", normalized_shape), epsilon, None)
