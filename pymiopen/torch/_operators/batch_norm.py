"""Batch norm as operators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pymiopen._core.descriptors.activations import ActivationLike
from pymiopen._core.descriptors.sizes import between
from pymiopen._gpu.runtime.operation import Operation
from pymiopen._ops.batch_norm import operations
from pymiopen._ops.batch_norm_functions import inference_operation
from pymiopen.errors import ArgumentError
from pymiopen.torch._operators import activations
from pymiopen.torch._operators.gradients import Context, Gradients, padded_gradients
from pymiopen.torch._operators.launching import run
from pymiopen.torch._operators.operands import autocast_to, packed, require_tensors, result_like


def describe_inference(
    tensors: Sequence[Tensor], epsilon: float, name: str | None, values: Sequence[float]
) -> Operation:
    activation = None if name is None else activations.decoded(name, values)
    return inference_operation(packed(tensors[0], "x"), epsilon=epsilon, activation=activation)


def describe_training(tensors: Sequence[Tensor], momentum: float, epsilon: float) -> Operation:
    """Builds a training pass that returns new running statistics: an operator that mutates has no gradient."""
    weight = between("momentum", momentum, 0, 1) if len(tensors) == 5 else None
    return operations.BatchNormTraining(packed(tensors[0], "x"), between("epsilon", epsilon, 0), weight, in_place=False)


def describe_gradients(tensors: Sequence[Tensor], frozen_epsilon: float | None) -> Operation:
    return operations.BatchNormBackward(packed(tensors[1], "x"), frozen_epsilon)


@torch.library.custom_op("pymiopen::batch_norm", mutates_args=())
def _batch_norm(
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float,
    activation: str | None,
    values: Sequence[float],
    assume_finite: bool,
) -> Tensor:
    return run(
        describe_inference, (x, scale, shift, mean, variance), assume_finite, epsilon, activation, tuple(values)
    )[0]


@torch.library.custom_op("pymiopen::batch_norm_training", mutates_args=())
def _batch_norm_training(
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    mean: Tensor | None,
    variance: Tensor | None,
    momentum: float,
    epsilon: float,
) -> list[Tensor]:
    running = () if mean is None or variance is None else (mean, variance)
    return run(describe_training, (x, scale, shift, *running), False, momentum, epsilon)


@torch.library.custom_op("pymiopen::batch_norm_backward", mutates_args=())
def _batch_norm_backward(
    dy: Tensor, x: Tensor, scale: Tensor, mean: Tensor, spread: Tensor, frozen_epsilon: float | None
) -> list[Tensor]:
    return run(describe_gradients, (dy, x, scale, mean, spread), False, frozen_epsilon)


def _fake_results(x: Tensor, count: int) -> list[Tensor]:
    return [result_like(x), *(x.new_empty(x.shape[1], dtype=torch.float32) for _ in range(count))]


_batch_norm.register_fake(lambda x, *_: result_like(x))
_batch_norm_training.register_fake(lambda x, scale, shift, mean, *_: _fake_results(x, 2 if mean is None else 4))
_batch_norm_backward.register_fake(lambda dy, x, *_: _fake_results(x, 2))


def _require_constant_statistics(ctx: Context) -> None:
    if any(ctx.needs_input_grad[3:5]):
        raise ArgumentError("As in PyTorch, batch norm has no gradient for the mean and variance given. Detach them.")


def _save_inference(ctx: Context, inputs: tuple[Any, ...], output: Tensor) -> None:
    _require_constant_statistics(ctx)
    ctx.settings = inputs[5:]
    statistics = (statistic.clone() for statistic in inputs[3:5])  # a pass in training may change them before backward
    ctx.save_for_backward(*inputs[:3], *statistics, None if inputs[6] is None else output)


def _inference_gradients(ctx: Context, dy: Tensor) -> Gradients:
    (x, scale, shift, mean, variance, y), (epsilon, name, values, assume_finite) = ctx.saved_tensors, ctx.settings
    if name is not None:
        before = partial(_batch_norm, x, scale, shift, mean, variance, epsilon, None, (), assume_finite)
        dy = activations.activation_gradient(dy, y, before, (name, values, assume_finite))
    dx, grad_scale, grad_shift = _batch_norm_backward(dy, x, scale, mean, variance, epsilon)
    return padded_gradients(ctx, dx, grad_scale.view(scale.shape), grad_shift.view(shift.shape))


def _save_training(ctx: Context, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    _require_constant_statistics(ctx)
    ctx.save_for_backward(*inputs[:3], *output[1:3])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _training_gradients(ctx: Context, given: list[Tensor | None]) -> Gradients:
    x, scale, shift, *saved = ctx.saved_tensors
    if given[0] is None:
        return padded_gradients(ctx)
    dx, grad_scale, grad_shift = _batch_norm_backward(given[0], x, scale, *saved, None)
    return padded_gradients(ctx, dx, grad_scale.view(scale.shape), grad_shift.view(shift.shape))


_batch_norm.register_autograd(_inference_gradients, setup_context=_save_inference)
_batch_norm_training.register_autograd(_training_gradients, setup_context=_save_training)


def or_constant(parameter: Tensor | None, value: float, x: Tensor) -> Tensor:
    """Returns the scale or shift; or, if the layer has none, a tensor with `value` for each channel."""
    return x.new_full(x.shape[1:2], value, dtype=torch.float32) if parameter is None else parameter


def _in_float32(*parameters: Tensor) -> list[Tensor]:
    return [
        parameter if parameter.dtype == torch.float32 else autocast_to(torch.float32, parameter)
        for parameter in parameters
    ]


def batch_norm(
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float = 1e-5,
    activation: ActivationLike | None = None,
    *,
    assume_finite: bool = False,
) -> Tensor:
    """`mi.batch_norm` for tensors, with autograd: inference, or a frozen layer in training.

    Args:
        x: (N, C, ...).
        scale: PyTorch's weight. It and the next three have one value per channel, in float32 or half precision.
        shift: PyTorch's bias.
        mean: the running mean.
        variance: the running variance.
        epsilon: added to the variance.
        activation: such as "relu"; or a pair such as `("leaky_relu", {"slope": 0.1})`.
        assume_finite: admit a kernel that is right except for NaN and infinity.
    """
    require_tensors(x, scale, shift, mean, variance)
    arguments = (x, *_in_float32(scale, shift, mean, variance), epsilon)
    if activation is None:
        y: Tensor = _batch_norm(*arguments, None, (), assume_finite)
        return y
    return activations.call_with_activation(activation, _batch_norm, arguments, assume_finite)


def batch_norm_training(
    x: Tensor,
    scale: Tensor,
    shift: Tensor,
    running_mean: Tensor | None = None,
    running_variance: Tensor | None = None,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
) -> Tensor:
    """Batch norm by the batch's own statistics, with autograd. It gives y alone.

    Args:
        x: (N, C, ...).
        scale: PyTorch's weight. It and the next three have one value per channel, in float32 or half precision.
        shift: PyTorch's bias.
        running_mean: if given, updated in place.
        running_variance: if given, updated in place by the unbiased variance.
        momentum: the weight of this batch in the running statistics.
        epsilon: added to the variance.
    """
    require_tensors(x, scale, shift, running_mean, running_variance)
    running = [statistic for statistic in (running_mean, running_variance) if statistic is not None]
    if len(running) == 1:
        raise ArgumentError("Give both running_mean and running_variance, or neither.")
    mean, variance = _in_float32(*running) if running else (None, None)
    results: list[Tensor] = _batch_norm_training(x, *_in_float32(scale, shift), mean, variance, momentum, epsilon)
    for old, new in zip(running, results[3:], strict=True):
        old.copy_(new.view(old.shape))
    return results[0]
