"""Activations and softmax as operators."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pymiopen._core.descriptors.activations import KINDS, ActivationLike, Nonlinearity
from pymiopen._ops.activation import ActivationOperation
from pymiopen._ops.softmax import SoftmaxOperation
from pymiopen.torch._operators.gradients import gradient_by, save_input, save_result
from pymiopen.torch._operators.launching import run
from pymiopen.torch._operators.operands import float32_under_autocast, packed, require_tensors, result_like

Encoded = tuple[str, Sequence[float]]
"""An activation as a schema holds it: its name, and its parameters in order. No parameters means the defaults."""

# These have the same slope at their result as at their input, so their gradients need only the result.
_SAME_SLOPE_AT_RESULT = ("relu", "relu6", "identity")
_EXACT_IN_EVERY_TYPE = 256


def encoded(given: ActivationLike, /, **parameters: float) -> Encoded:
    if isinstance(given, str) and not parameters:
        return given, ()
    known = Nonlinearity.of(given, **parameters)
    return known.name, known.values


def decoded(name: str, values: Sequence[float]) -> ActivationLike:
    return (name, dict(zip(KINDS[name].defaults, values, strict=True))) if values else name


def _gradient_needs_only_result(name: str, values: Sequence[float]) -> bool:
    if name == "clipped_relu":  # a bound that rounds down would leave the clipped results below it
        return all(bound % 1 == 0 and bound <= _EXACT_IN_EVERY_TYPE for bound in values)
    if name == "leaky_relu":
        return all(slope >= 0 for slope in values)
    return name in _SAME_SLOPE_AT_RESULT


def call_with_activation(
    given: ActivationLike, operator: Callable[..., Tensor], arguments: Sequence[object], assume_finite: bool
) -> Tensor:
    """Calls an operator that can end in an activation. The activation runs apart if its gradient needs its input."""
    name, values = encoded(given)
    needs_grad = torch.is_grad_enabled() and any(
        isinstance(argument, Tensor) and argument.requires_grad for argument in arguments
    )
    if _gradient_needs_only_result(name, values) or not needs_grad:
        return operator(*arguments, name, values, assume_finite)
    y: Tensor = _activation(operator(*arguments, None, (), assume_finite), name, values, assume_finite)
    return y


def activation_gradient(
    dy: Tensor, y: Tensor, before: Callable[[], Tensor], how: tuple[str, Sequence[float], bool]
) -> Tensor:
    """Returns the gradient at a fused activation's input. `before` recomputes that input if y is not enough."""
    dx: Tensor = _activation_backward(dy, y if _gradient_needs_only_result(*how[:2]) else before(), *how)
    return dx


def _describe_activation(tensors: Sequence[Tensor], name: str, values: Sequence[float]) -> ActivationOperation:
    return ActivationOperation(
        packed(tensors[-1], "x"), Nonlinearity.of(decoded(name, values)), backward=len(tensors) == 2
    )


@torch.library.custom_op("pymiopen::activation", mutates_args=())
def _activation(x: Tensor, name: str, values: Sequence[float], assume_finite: bool) -> Tensor:
    return run(_describe_activation, (x,), assume_finite, name, tuple(values))[0]


@torch.library.custom_op("pymiopen::activation_backward", mutates_args=())
def _activation_backward(dy: Tensor, x: Tensor, name: str, values: Sequence[float], assume_finite: bool) -> Tensor:
    return run(_describe_activation, (dy, x), assume_finite, name, tuple(values))[0]


def _describe_softmax(tensors: Sequence[Tensor], axis: int, log: bool) -> SoftmaxOperation:
    return SoftmaxOperation.of(*[packed(tensors[-1], "x")] * len(tensors), axis=axis, log=log)


@torch.library.custom_op("pymiopen::softmax", mutates_args=())
def _softmax(x: Tensor, axis: int, log: bool, assume_finite: bool) -> Tensor:
    return run(_describe_softmax, (x,), assume_finite, axis, log)[0]


@torch.library.custom_op("pymiopen::softmax_backward", mutates_args=())
def _softmax_backward(dy: Tensor, y: Tensor, axis: int, log: bool, assume_finite: bool) -> Tensor:
    return run(_describe_softmax, (dy, y), assume_finite, axis, log)[0]


for _forward, _backward in ((_activation, _activation_backward), (_softmax, _softmax_backward)):
    _forward.register_fake(lambda x, *_: result_like(x))
    _backward.register_fake(lambda dy, x, *_: result_like(x))
_activation.register_autograd(gradient_by(_activation_backward), setup_context=save_input)
_softmax.register_autograd(gradient_by(_softmax_backward), setup_context=save_result)


def activation(x: Tensor, name: ActivationLike, /, *, assume_finite: bool = False, **parameters: float) -> Tensor:
    """`mi.activation` for a tensor, with autograd.

    Args:
        x: a tensor of up to five axes.
        name: such as "relu" or "silu"; or a pair such as `("leaky_relu", {"slope": 0.1})`.
        assume_finite: admit a kernel that is right except for NaN and infinity.
        parameters: the activation's own, such as `slope=0.1`.
    """
    require_tensors(x)
    y: Tensor = _activation(x, *encoded(name, **parameters), assume_finite)
    return y


def softmax(x: Tensor, axis: int = 1, log: bool = False, *, assume_finite: bool = False) -> Tensor:
    """`mi.softmax` for a tensor, with autograd. Like PyTorch's, it is float32 under autocast on a GPU.

    Args:
        x: a tensor of up to five axes.
        axis: the one along which results add up to 1; negative counts from the end.
        log: give the logarithm of softmax.
        assume_finite: admit a kernel that is right except for NaN and infinity.
    """
    require_tensors(x)
    y: Tensor = _softmax(float32_under_autocast(x), axis, log, assume_finite)
    return y
