"""Helpers for the operators: the layout that a call runs in, and arguments in the forms that a schema can hold.

`torch.compile` traces the public functions, so they do little. Most checks are made within the operators.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from pymiopen._core.descriptors.geometry import PerAxis, per_axis
from pymiopen._core.descriptors.tensor import LAYOUTS, TensorSpec
from pymiopen._core.torch_private import in_forward_mode, suggest_memory_format
from pymiopen.errors import ArgumentError, DTypeError


def memory_format(x: Tensor, w: Tensor | None = None) -> torch.memory_format:
    """Returns the format that a call runs in: x's own, or w's if x is contiguous in that format too."""
    if w is not None and w.dim() == x.dim():
        theirs = suggest_memory_format(w)
        if x.is_contiguous(memory_format=theirs):
            return theirs
    return suggest_memory_format(x)


def packed(tensor: Tensor, name: str, wanted: torch.memory_format | None = None) -> TensorSpec:
    """Returns the spec of a packed tensor of this shape and type, in the format `wanted` or the tensor's own."""
    spec, last = TensorSpec.of(tensor, name), (wanted or memory_format(tensor)) != torch.contiguous_format
    return spec.like(layout=LAYOUTS[spec.ndim][last] if spec.ndim in LAYOUTS else None)


def result_like(x: Tensor, shape: Sequence[int] | None = None, wanted: torch.memory_format | None = None) -> Tensor:
    """Returns an empty result for a fake kernel, whose lengths may be symbolic."""
    refuse_forward_mode()
    shape = x.shape if shape is None else shape
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=wanted or memory_format(x))


def numbers(name: str, value: PerAxis) -> Sequence[int]:
    if type(value) is int:
        return (value,)
    if isinstance(value, tuple | list) and value:
        return value
    return per_axis(name, value, 1, 0)


def for_each_axis(x: Tensor, values: Sequence[int]) -> list[int]:
    return list(values) * (x.dim() - 2) if len(values) == 1 else list(values)


def require_tensors(*operands: object) -> None:
    for operand in operands:
        if not (operand is None or isinstance(operand, Tensor)):
            raise DTypeError(
                f"mi.torch takes tensors, not a {type(operand).__name__}. mi.conv and its kin take any array."
            )


def refuse_forward_mode() -> None:
    """Raises under forward-mode autograd, where PyTorch would take a custom operator's derivative to be 0.

    The operators and their fake kernels must call this, as an exported or traced model calls them directly.
    """
    if in_forward_mode():
        raise ArgumentError("mi.torch has no forward-mode derivatives, as torch.func.jvp needs. Use backward().")


def autocast_to(dtype: torch.dtype, tensor: Tensor) -> Tensor:
    """Casts a tensor as autocast does, which leaves float64 and integers alone."""
    return tensor.to(dtype) if tensor.is_floating_point() and tensor.dtype != torch.float64 else tensor


def float32_under_autocast(x: Tensor) -> Tensor:
    """Casts a GPU tensor to float32 under autocast, as PyTorch does for softmax, group norm and layer norm."""
    return autocast_to(torch.float32, x) if x.is_cuda and torch.is_autocast_enabled("cuda") else x
