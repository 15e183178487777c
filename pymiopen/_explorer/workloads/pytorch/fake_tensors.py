"""Replaces a model's tensors with fake tensors for the length of a trace."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pymiopen._core.descriptors.tensor import TensorSpec
from pymiopen._core.torch_private import DisableTorchFunction, FakeTensor, disable_current_modes, tensor_tables
from pymiopen.errors import ArgumentError

ARRAYS = (Tensor, TensorSpec, np.ndarray)


class FakeTensors:
    """Maps each real tensor to one fake tensor on the CPU. It must be used under a FakeTensorMode."""

    def __init__(self) -> None:
        self._made: dict[int, tuple[object, Tensor]] = {}  # holds the original, so that its id is not reused

    def of(self, given: Tensor | TensorSpec | np.ndarray[Any, Any]) -> Tensor:
        if isinstance(given, FakeTensor):
            return given
        if id(given) not in self._made:
            with DisableTorchFunction():
                self._made[id(given)] = given, _fake(given)
        return self._made[id(given)][1]


def _fake(given: Tensor | TensorSpec | np.ndarray[Any, Any]) -> Tensor:
    if not isinstance(given, Tensor):
        spec = TensorSpec.of(given)
        return torch.empty_strided(spec.shape, spec.strides, dtype=getattr(torch, spec.dtype.name))
    if given.dim() == 0 and not (given.is_meta or given.requires_grad):  # a counter or a switch, which code may read
        with disable_current_modes():
            value = given.item()
        return torch.tensor(value, dtype=given.dtype)
    fake = torch.empty_strided(given.shape, given.stride(), dtype=given.dtype)
    if isinstance(given, nn.Parameter):
        return nn.Parameter(fake, given.requires_grad)
    return fake.requires_grad_(given.requires_grad)


def require_initialised(model: nn.Module) -> None:
    for name, tensor in (*model.named_parameters(), *model.named_buffers()):
        if nn.parameter.is_lazy(tensor):
            raise ArgumentError(f"{name} is lazy and has no shape yet. Run the model once, on a small input, first.")


@contextmanager
def with_fake_weights(model: nn.Module, fakes: FakeTensors, training: bool) -> Iterator[None]:
    """Temporarily gives the model fake parameters and buffers, and puts it in training or evaluation mode."""
    with ExitStack() as restore:
        for module in model.modules():
            restore.callback(setattr, module, "training", module.training)
        for module in model.modules():
            for held in tensor_tables(module):
                for name, tensor in list(held.items()):
                    if tensor is not None:
                        restore.callback(held.__setitem__, name, tensor)
                        held[name] = fakes.of(tensor)
        with suppress(NotImplementedError):  # an exported model keeps the mode that it was exported in
            model.train(training)
        yield
