"""Autograd's side of the operators."""

from collections.abc import Callable
from typing import Any, Protocol

from torch import Tensor

Gradients = tuple[Tensor | None, ...]


class Context(Protocol):
    """What autograd keeps between an operator and its gradient."""

    settings: tuple[Any, ...]
    saved_tensors: tuple[Tensor, ...]
    needs_input_grad: tuple[bool, ...]

    def save_for_backward(self, *tensors: Tensor | None) -> None: ...

    def mark_non_differentiable(self, *tensors: Tensor) -> None: ...

    def set_materialize_grads(self, value: bool) -> None: ...


def padded_gradients(ctx: Context, *first: Tensor | None) -> Gradients:
    return (*first, *[None] * (len(ctx.needs_input_grad) - len(first)))


def save_input(ctx: Context, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.settings = inputs[1:]


def save_result(ctx: Context, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(output)
    ctx.settings = inputs[1:]


def gradient_by(backward: Callable[..., Tensor]) -> Callable[[Context, Tensor], Gradients]:
    """The gradient of an operator of one tensor. `backward` takes dy, the kept tensor and the same settings."""
    return lambda ctx, dy: padded_gradients(ctx, backward(dy, *ctx.saved_tensors, *ctx.settings))
