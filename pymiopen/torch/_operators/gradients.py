"""Helpers for registering the operators' gradients with autograd."""

from collections.abc import Callable
from typing import Any, Protocol

from torch import Tensor

Gradients = tuple[Tensor | None, ...]


class Context(Protocol):
    """Types the `ctx` object that autograd keeps between an operator and its gradient."""

    settings: tuple[Any, ...]
    saved_tensors: tuple[Tensor, ...]
    needs_input_grad: tuple[bool, ...]

    def save_for_backward(self, *tensors: Tensor | None) -> None: ...

    def mark_non_differentiable(self, *tensors: Tensor) -> None: ...

    def set_materialize_grads(self, value: bool) -> None: ...


def padded_gradients(ctx: Context, *first: Tensor | None) -> Gradients:
    """Returns the gradients of the first inputs, followed by None for each other input."""
    return (*first, *[None] * (len(ctx.needs_input_grad) - len(first)))


def save_input(ctx: Context, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.settings = inputs[1:]


def save_result(ctx: Context, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(output)
    ctx.settings = inputs[1:]


def gradient_by(backward: Callable[..., Tensor]) -> Callable[[Context, Tensor], Gradients]:
    """Returns the autograd formula of a one-tensor operator. `backward` takes dy, the saved tensor and the settings."""
    return lambda ctx, dy: padded_gradients(ctx, backward(dy, *ctx.saved_tensors, *ctx.settings))
