"""Kernels for aten's batch norms and their gradients. An instance norm arrives as the batch norm of one image."""

import sys
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pymiopen._bounded import Bounded
from pymiopen.device.capture import capture_under_way
from pymiopen.torch.catching.catcher import EVERYTHING, MOST_SHAPES, Catcher, Kernel, Note
from pymiopen.torch.catching.record import calling_layer
from pymiopen.torch.launching import launch
from pymiopen.torch.normalisation import describe_gradients, describe_inference, describe_training, or_constant

_COMPILES = "MIOpen would compile a kernel for each length; pymiopen's serves them all"
_FIXED_SIZES = 4  # a network for images of one size has no more shapes for one number of channels


class Norms(Catcher):
    def __init__(self, everything: bool, note: Note, register: Callable[[], None]) -> None:
        super().__init__(everything, note, register)
        self._left_alone: Bounded[Hashable, bool] = Bounded(MOST_SHAPES)
        self._reasons: Bounded[Hashable, str] = Bounded(MOST_SHAPES)
        self._left_to_miopen: dict[Hashable, set[Hashable]] = {}

    def forward_kernel(self, theirs: Kernel) -> Kernel:
        """For aten::miopen_batch_norm and aten::native_batch_norm, whose arguments are alike."""
        left_alone, everything = self._left_alone, self.everything

        def kernel(
            x: Tensor,
            scale: Tensor | None,
            shift: Tensor | None,
            mean: Tensor | None,
            variance: Tensor | None,
            training: bool,
            momentum: float,
            epsilon: float,
        ) -> Any:
            if (training or everything) and (key := (x.shape, x.dtype, training)) not in left_alone:
                layer = self.remember(self.layers, key, calling_layer(sys._getframe()))
                parameters = (scale, shift, mean, variance)
                work = partial(_forward, x, *parameters, training, momentum, epsilon)
                if results := self._take(key, "batch norm", layer, work, x, parameters):
                    return results
            return theirs(x, scale, shift, mean, variance, training, momentum, epsilon)

        return kernel

    def miopen_backward_kernel(self, theirs: Kernel) -> Kernel:
        """For aten::miopen_batch_norm_backward, which is only called for training."""

        def kernel(x: Tensor, dy: Tensor, scale: Tensor, *rest: Any) -> Any:
            _, _, mean, inverse, _ = rest
            return self._gradients(dy, x, scale, mean, inverse, None) or theirs(x, dy, scale, *rest)

        return kernel

    def native_backward_kernel(self, theirs: Kernel) -> Kernel:
        def kernel(dy: Tensor, x: Tensor, scale: Tensor | None, *rest: Any) -> Any:
            running_mean, running_variance, mean, inverse, training, epsilon, wanted = rest
            statistics = (mean, inverse, None) if training else (running_mean, running_variance, epsilon)
            if gradients := self._gradients(dy, x, scale, *statistics):
                return tuple(gradient if due else None for gradient, due in zip(gradients, wanted, strict=True))
            return theirs(dy, x, scale, *rest)

        return kernel

    def _gradients(
        self, dy: Tensor, x: Tensor, scale: Tensor | None, mean: Tensor, spread: Tensor, frozen_epsilon: float | None
    ) -> tuple[Tensor, ...] | None:
        if (key := (x.shape, x.dtype, frozen_epsilon is None)) in self._left_alone:
            return None

        def work() -> tuple[Tensor, ...]:
            return tuple(launch(describe_gradients, (dy, x, or_constant(scale, 1, x), mean, spread), (frozen_epsilon,)))

        layer = self.layers.get(key, "a gradient")
        return self._take(key, "batch norm's gradients", layer, work, x, (scale, mean, spread))

    def _take(
        self,
        key: Hashable,
        name: str,
        layer: str,
        work: Callable[[], tuple[Tensor, ...]],
        x: Tensor,
        parameters: tuple[Tensor | None, ...],
    ) -> tuple[Tensor, ...] | None:
        """PyTorch keeps its statistics in the parameters' type, and pymiopen in float32, so those must be the same."""
        if ({tensor.dtype for tensor in parameters if tensor is not None} or {x.dtype}) != {torch.float32}:
            return None
        if (why := self._reasons.get(key)) is None:
            if capture_under_way():
                return None
            if not (self.everything or self._changes_length(x)):
                self.remember(self._left_alone, key, True)
                return None
            why = self.remember(self._reasons, key, EVERYTHING if self.everything else _COMPILES)
        what = f"{name} {str(x.dtype).removeprefix('torch.')} {'x'.join(map(str, x.shape))}"
        results, worth_retrying = self.attempt(work, layer, what)
        if results:
            self.note(layer, what, why, taken=True)
            self.expect_gradients()
        elif not worth_retrying:
            self.remember(self._left_alone, key, True)
        return results

    def _changes_length(self, x: Tensor) -> bool:
        """Sequences and instance norms are taken to, and images once they have come in several sizes."""
        if x.dim() == 3 or x.shape[0] == 1:
            return True
        shapes = self._left_to_miopen.setdefault((x.shape[1], x.dim(), x.dtype), set())
        if len(shapes) < _FIXED_SIZES:
            shapes.add(x.shape)
        return x.shape not in shapes


def _forward(
    x: Tensor,
    scale: Tensor | None,
    shift: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    training: bool,
    momentum: float,
    epsilon: float,
) -> tuple[Tensor, ...]:
    """y, with the batch's mean and inverse deviation in training."""
    running = [statistic for statistic in (mean, variance) if statistic is not None]
    tensors = (x, or_constant(scale, 1, x), or_constant(shift, 0, x), *running)
    if not training:
        (y,) = launch(describe_inference, tensors, (epsilon, None, ()))
        return y, tensors[1].new_empty(0), tensors[1].new_empty(0)
    results = launch(describe_training, tensors, (momentum, epsilon))
    for old, new in zip(running, results[3:], strict=True):
        old.copy_(new)
    return tuple(results[:3])
